#include "pmi/elf.hpp"

#include <elf.h>

#include <algorithm>

#include "testing.hpp"

namespace berth::testing {
namespace {

template <typename Record>
void append_record(std::string& file, const Record& record, std::size_t times = 1) {
  while (times-- > 0) file.append(reinterpret_cast<const char*>(&record), sizeof record);
}

/// A file that has its two segments `copies` times, and needs the library `name` as often.
std::string elf_needing(const std::string& name, std::size_t copies) {
  const std::size_t dynamic = sizeof(Elf64_Ehdr) + 2 * copies * sizeof(Elf64_Phdr);
  const std::size_t table = dynamic + (copies + 2) * sizeof(Elf64_Dyn);
  std::string file;
  append_record(file, Elf64_Ehdr{.e_phoff = sizeof(Elf64_Ehdr),
                                 .e_phnum = static_cast<Elf64_Half>(2 * copies)});
  append_record(file, Elf64_Phdr{.p_type = PT_DYNAMIC, .p_offset = dynamic}, copies);
  append_record(file, Elf64_Phdr{.p_type = PT_LOAD, .p_vaddr = 4096, .p_filesz = table + 1},
                copies);
  append_record(file, Elf64_Dyn{DT_NEEDED, {0}}, copies);
  append_record(file, Elf64_Dyn{DT_STRTAB, {4096 + table}});
  append_record(file, Elf64_Dyn{});
  return file + name + '\0';
}

}  // namespace

TEST_CASE("a program's libraries are read, however often its tables repeat themselves") {
  CHECK(dynamic_strings(elf_needing("libmpi.so.40", 1), DT_NEEDED) ==
        std::vector<std::string>{"libmpi.so.40"});
  const std::string name(4096, 'x');
  const auto strings = dynamic_strings(elf_needing(name, 30'000), DT_NEEDED);
  CHECK(strings.size() == max_dynamic_strings);
  CHECK(std::count(strings.begin(), strings.end(), name) == max_dynamic_bytes / 4096);
}

}  // namespace berth::testing
