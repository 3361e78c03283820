#pragma once

// When all cores are busy, Linux may leave a woken thread waiting for its next tick, 4 ms later,
// whatever the priorities are. So while small writes follow one another, the threads that have a
// lower priority than their process keep off one core. Otherwise they have all of them.

namespace tarn {

/// Until this is called, NoteSmallWrite does nothing. It starts a thread.
void StartSparingACore();

void NoteSmallWrite();

}  // namespace tarn
