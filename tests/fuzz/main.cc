// libFuzzer's entry. Usage: fuzzer --target=NAME CORPUS_FOLDER|FILE [FLAGS], or fuzzer --list.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "samples.h"
#include "targets.h"

namespace {

const tarn::fuzz::Target* target = nullptr;

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(char* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::string_view flag = *count > 2 ? (*arguments)[1] : "";
  for (const tarn::fuzz::Target& known : tarn::fuzz::Targets()) {
    if (flag == fmt::format("--target={}", known.name)) target = &known;
  }
  if (target == nullptr) {
    for (const tarn::fuzz::Target& known : tarn::fuzz::Targets()) fmt::print("{}\n", known.name);
    std::exit(*count > 2 ? 2 : 0);
  }
  const std::filesystem::path corpus = (*arguments)[2];
  int number = 0;
  for (const std::string& seed : target->seeds()) {
    if (std::filesystem::is_directory(corpus))
      std::ofstream(corpus / fmt::format("seed-{}", number++)) << seed;
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  tarn::SeededRandom random(seed);
  std::string input(data, size);
  if (random.Below(4) != 0 && tarn::fuzz::ChangeJson(random, input))
    return input.copy(data, max_size);
  if (random.Below(4) != 0) return LLVMFuzzerMutate(data, size, max_size);
  tarn::fuzz::ChangeVarint(random, input);
  return input.copy(data, max_size);
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  (void)target->run({data, size});
  return 0;
}
}
