#pragma once

// The errno behind a failure, which tells more than its cause does: a full disk is one kind of
// kStorage. WithContext and Recode keep it.

#include "tarn/base/status.h"

namespace tarn {

Status WithSystemError(const Status& status, int number);
/// 0 if the failure has none.
int SystemErrorOf(const Status& status);

}  // namespace tarn
