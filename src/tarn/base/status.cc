#include "tarn/base/status.h"

#include <memory>

#include "tarn/base/system_error.h"

namespace tarn {
namespace {

class CodeDetail final : public arrow::StatusDetail {
 public:
  explicit CodeDetail(Code code, std::optional<int32_t> foreign_number = std::nullopt,
                      int system_error = 0)
      : code_(code), foreign_number_(foreign_number), system_error_(system_error) {}
  const char* type_id() const override { return "tarn::Code"; }
  std::string ToString() const override { return fmt::format("code {}", static_cast<int>(code_)); }
  Code code() const { return code_; }
  std::optional<int32_t> foreign_number() const { return foreign_number_; }
  int system_error() const { return system_error_; }

 private:
  Code code_;
  std::optional<int32_t> foreign_number_;
  int system_error_;
};

const CodeDetail* DetailOf(const Status& status) {
  return dynamic_cast<const CodeDetail*>(status.detail().get());
}

}  // namespace

Status MakeError(Code code, std::string message) {
  return {arrow::StatusCode::UnknownError, std::move(message), std::make_shared<CodeDetail>(code)};
}

Code CodeOf(const Status& status) {
  if (status.ok()) return Code::kOk;
  const CodeDetail* detail = DetailOf(status);
  return detail != nullptr ? detail->code() : Code::kUnknown;
}

bool IsUnavailable(const Status& status) {
  const Code code = CodeOf(status);
  return code == Code::kNotLeader || code == Code::kRecovering;
}

Status MakeForeignError(int32_t number, std::string message) {
  return {arrow::StatusCode::UnknownError, std::move(message),
          std::make_shared<CodeDetail>(Code::kUnknown, number)};
}

std::optional<int32_t> ForeignNumberOf(const Status& status) {
  const CodeDetail* detail = DetailOf(status);
  return detail != nullptr ? detail->foreign_number() : std::nullopt;
}

Status WithSystemError(const Status& status, int number) {
  if (status.ok() || number == 0) return status;
  return status.WithDetail(
      std::make_shared<CodeDetail>(CodeOf(status), ForeignNumberOf(status), number));
}

int SystemErrorOf(const Status& status) {
  const CodeDetail* detail = DetailOf(status);
  return detail != nullptr ? detail->system_error() : 0;
}

Status WithContext(const Status& status, std::string_view context) {
  const Status longer = Recode(status, CodeOf(status), context);
  return ForeignNumberOf(status) ? longer.WithDetail(status.detail()) : longer;
}

Status Recode(const Status& status, Code code, std::string_view context) {
  if (status.ok()) return status;
  return WithSystemError(Error(code, "{}: {}", context, status.message()), SystemErrorOf(status));
}

}  // namespace tarn
