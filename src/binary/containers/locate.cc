#include "binary/containers/locate.h"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/containers/coff.h"
#include "binary/containers/signature.h"
#include "binary/elf.h"
#include "binary/limits.h"

namespace kw::binary {
namespace {

constexpr std::string_view kAscendSectionPrefix = ".ascend.kernel.";
constexpr std::size_t kSearchStep = 2 << 20;

// A section, a gap between sections, or a whole file that has none.
struct Region {
  std::string_view section;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view content = kPackaging;  // what its bytes count as, unless they are images
  bool registered = false;
  bool leftover = false;
};

bool is_registered(std::string_view section) {
  return section == ".nv_fatbin" || section == "__nv_relfatbin" || section == ".hip_fatbin" ||
         section == ".llvm.offloading" || section == ".aicore_binary" || section == "__aicore_rel_binary" ||
         section.starts_with(kAscendSectionPrefix) || section.starts_with(kBundleMagic);
}

// Relocatable code stays behind in a file that also has the linked result. An object that is still to be
// linked (or was only partly) keeps its kernels.
bool is_leftover(const std::vector<Section>& all, bool is_linked, std::string_view section) {
  const auto has = [&](std::string_view name) {
    return std::ranges::find(all, name, &Section::name) != all.end();
  };
  if (section == "__aicore_rel_binary") return has(".aicore_binary");
  return section == "__nv_relfatbin" && is_linked && has(".nv_fatbin");
}

std::string_view content_of(const Section& section) {
  if (is_registered(section.name)) return kPackaging;
  if ((section.flags & SHF_EXECINSTR) != 0) return "host code";
  if (section.name.starts_with(".debug") || section.name.starts_with(".zdebug")) return "debug information";
  return section.type == SHT_PROGBITS ? "host data" : "host symbols and tables";
}

// Covers the file exactly, even if its sections overlap.
std::vector<Region> regions_of(const std::vector<Section>& all, bool is_linked, std::uint64_t file_bytes) {
  std::vector<const Section*> sections;
  for (const Section& section : all) {
    if (section.in_file) sections.push_back(&section);
  }
  std::ranges::stable_sort(sections, {}, &Section::offset);

  std::vector<Region> regions;
  std::uint64_t covered = 0;
  for (const Section* section : sections) {
    const std::uint64_t end = section->offset + section->size;
    if (end <= covered) continue;
    if (section->offset > covered) regions.push_back({.start = covered, .end = section->offset});
    regions.push_back({section->name, std::max(covered, section->offset), end, content_of(*section),
                       is_registered(section->name), is_leftover(all, is_linked, section->name)});
    covered = end;
  }
  regions.push_back(
      {.start = covered, .end = file_bytes, .content = sections.empty() ? "host data" : kPackaging});
  return regions;
}

std::string_view noun_for(Format format) {
  switch (format) {
    case Format::fatbin:
      return "fatbin";
    case Format::bundle:
      return "offload bundle";
    case Format::compressed_bundle:
      return "compressed offload bundle";
    case Format::offload_binary:
      return "offload binary";
    default:
      return "device ELF";
  }
}

class RegionWalker {
 public:
  RegionWalker(Bytes file, const Region& region, PageMeter& pages)
      : file_(file), bytes_(file.subspan(0, region.end)), region_(region), pages_(pages) {}

  FileMap walk() && {
    if (region_.section.starts_with(kBundleMagic)) {
      take_bundle_section();
    } else if (region_.section.starts_with(kAscendSectionPrefix)) {
      take_ascend_section();
    } else {
      search();
    }
    std::uint64_t image_bytes = 0;
    for (Piece& piece : file_map_.pieces) {
      piece.image.section = region_.section;
      piece.image.hidden = !region_.registered;
      piece.image.leftover = region_.leftover;
      image_bytes += piece.stored.size();
    }
    file_map_.other_bytes[region_.content] += region_.end - region_.start - image_bytes;
    return std::move(file_map_);
  }

 private:
  ByteReader from(std::uint64_t offset) const { return ByteReader(bytes_.subspan(offset), offset); }

  // With -fgpu-rdc, clang gives each target a section of its own, named after it.
  void take_bundle_section() {
    const std::string_view id = region_.section.substr(kBundleMagic.size());
    if (id.starts_with("host-")) return;
    set_offload_target(id, file_map_.pieces.emplace_back(plain_piece(from(region_.start))));
    file_map_.unit_count = 1;
  }

  void take_ascend_section() {
    try {
      list_ascend_section(from(region_.start), file_map_.pieces);
    } catch (const Error& error) {
      file_map_.damage.push_back(
          {region_.start, fmt::format("cannot read the section {}: {}", region_.section, error.what())});
    }
    const std::string_view soc_and_name = region_.section.substr(kAscendSectionPrefix.size());
    for (Piece& piece : file_map_.pieces) piece.image.arch = soc_and_name.substr(0, soc_and_name.find('.'));
    file_map_.unit_count = static_cast<std::uint32_t>(file_map_.pieces.size());
  }

  std::uint64_t start_of_step(std::uint64_t step) const {
    return std::min(region_.end, region_.start + step * kSearchStep);
  }

  // Most steps through host code and data meet no signature, and all cores can find that out at once.
  std::vector<std::uint64_t> first_signature_of_each_step() const {
    std::vector<std::uint64_t> firsts((region_.end - region_.start + kSearchStep - 1) / kSearchStep);
    parallel_for(firsts.size(), [&](std::size_t step) {
      const std::uint64_t start = start_of_step(step);
      firsts[step] = region_.registered ? start : find_embedded(bytes_, start, start_of_step(step + 1));
      pages_.touched(firsts[step] - start);
    });
    return firsts;
  }

  void search() {
    const std::vector<std::uint64_t> firsts = first_signature_of_each_step();
    for (std::uint64_t at = region_.start; at < region_.end;) {
      check_interrupt();
      const std::uint64_t step = (at - region_.start) / kSearchStep;
      const std::uint64_t limit = start_of_step(step + 1);
      at = std::max(at, firsts[step]);
      const std::uint64_t found = find_embedded(bytes_, at, limit);
      if (region_.registered) expect_padding(at, found);
      const std::uint64_t next = found < limit ? take_container(found) : limit;
      pages_.touched(next - at);
      if (false_starts_ > kMaxFalseStarts) {
        file_map_.damage.push_back(
            {found, fmt::format("the search stopped after {} signatures that led nowhere", kMaxFalseStarts)});
        return;
      }
      at = next;
    }
  }

  void expect_padding(std::uint64_t start, std::uint64_t end) {
    const std::size_t stray = as_text(bytes_.subspan(start, end - start)).find_first_not_of('\0');
    if (stray == std::string_view::npos || within_damage_) return;
    within_damage_ = true;
    file_map_.damage.push_back(
        {start + stray, "these bytes should start a container of device code, but have no known signature"});
  }

  // Returns where the search goes on.
  std::uint64_t take_container(std::uint64_t start) {
    const Format format = identify(bytes_.subspan(start));
    const std::size_t first = file_map_.pieces.size();
    std::uint64_t end = start + 1;
    try {
      end = start + list_container(format, from(start), file_map_.pieces);
      within_damage_ = false;
    } catch (const Error& error) {
      const bool has_pieces = file_map_.pieces.size() > first;
      if (has_pieces)
        end =
            static_cast<std::uint64_t>(std::to_address(file_map_.pieces.back().stored.end()) - file_.data());
      if (!has_pieces) ++false_starts_;
      if (has_pieces || (region_.registered && !within_damage_)) {
        file_map_.damage.push_back(
            {start, fmt::format("cannot read the {}: {}", noun_for(format), error.what())});
      }
      within_damage_ = true;
    }
    if (file_map_.pieces.size() == first) return end;

    // An offload binary holds a single image; those that follow each other are one unit.
    if (format != Format::offload_binary || previous_ != format) ++file_map_.unit_count;
    previous_ = format;
    for (Piece& piece : std::span(file_map_.pieces).subspan(first))
      piece.image.unit = file_map_.unit_count - 1;
    return end;
  }

  Bytes file_;
  Bytes bytes_;  // the file up to the region's end
  const Region& region_;
  PageMeter& pages_;
  FileMap file_map_;
  Format previous_ = Format::unknown;
  bool within_damage_ = false;  // one finding covers all up to the next sound container
  int false_starts_ = 0;
};

void append(FileMap& whole, FileMap part) {
  // The sections of an -fgpu-rdc object are the architectures of one unit.
  const auto in_bundle_section = [](const Piece& piece) {
    return piece.image.section.starts_with(kBundleMagic);
  };
  if (!whole.pieces.empty() && !part.pieces.empty() && in_bundle_section(whole.pieces.back()) &&
      in_bundle_section(part.pieces.front())) {
    --whole.unit_count;
  }
  for (Piece& piece : part.pieces) piece.image.unit += whole.unit_count;
  whole.unit_count += part.unit_count;
  std::ranges::move(part.pieces, std::back_inserter(whole.pieces));
  std::ranges::move(part.damage, std::back_inserter(whole.damage));
  for (const auto& [content, bytes] : part.other_bytes) whole.other_bytes[content] += bytes;
}

// Ascend's operator packages embed NAME.o and NAME.json with objcopy, which leaves _binary_NAME_o_start and
// the like.
void attach_sidecars(const Elf& host, Bytes file, std::vector<Piece>& pieces) {
  const auto is_loose = [](const Piece& piece) {
    return piece.image.vendor == Vendor::ascend && piece.image.hidden;
  };
  if (std::ranges::none_of(pieces, is_loose)) return;
  std::unordered_map<std::string_view, std::uint64_t> offset_of;
  std::unordered_map<std::uint64_t, std::string_view> stem_at;
  for (const Symbol& symbol : host.symbols()) {
    if (symbol.section == nullptr || !symbol.name.starts_with("_binary_")) continue;
    const std::uint64_t offset = symbol.value - symbol.section->address + symbol.section->offset;
    offset_of[symbol.name] = offset;
    if (symbol.name.ends_with("_o_start"))
      stem_at[offset] = symbol.name.substr(0, symbol.name.rfind("_o_start"));
  }
  for (Piece& piece : pieces) {
    const auto stem = stem_at.find(piece.image.offset);
    if (stem == stem_at.end()) continue;
    piece.image.hidden = false;
    const auto start = offset_of.find(fmt::format("{}_json_start", stem->second));
    const auto end = offset_of.find(fmt::format("{}_json_end", stem->second));
    if (start == offset_of.end() || end == offset_of.end()) continue;
    piece.sidecar = ByteReader(file).bytes_at(start->second, end->second - start->second);
  }
}

FileMap map_sections(Bytes file, const std::vector<Section>& sections, bool is_linked, PageMeter& pages) {
  const std::vector<Region> regions = regions_of(sections, is_linked, file.size());
  std::vector<FileMap> parts(regions.size());
  const unsigned threads = file.size() < kSearchStep ? 1 : 0;
  parallel_for(
      regions.size(), [&](std::size_t i) { parts[i] = RegionWalker(file, regions[i], pages).walk(); },
      threads);

  FileMap file_map;
  for (FileMap& part : parts) append(file_map, std::move(part));
  file_map.refers_to_kpack = std::ranges::any_of(sections, [](const Section& section) {
    return section.name == ".rocm_kpack_ref" || section.name == ".kpackrf";
  });
  return file_map;
}

FileMap map_elf(Bytes file, PageMeter& pages) {
  const Elf host{ByteReader(file)};
  FileMap file_map = map_sections(file, host.sections(), host.header().e_type != ET_REL, pages);
  attach_sidecars(host, file, file_map.pieces);
  return file_map;
}

bool is_elf64(Bytes file) {
  return file.size() <= EI_DATA || (file[EI_CLASS] == ELFCLASS64 && file[EI_DATA] == ELFDATA2LSB);
}

}  // namespace

FileMap locate_images(Bytes file, PageMeter& pages) {
  const Format format = identify(file);
  if (format == Format::cubin || format == Format::code_object || format == Format::ascend_elf) {
    return {.pieces = {plain_piece(ByteReader(file))}, .unit_count = 1};
  }
  std::vector<Damage> damage;
  try {
    if (format == Format::host_elf && is_elf64(file)) return map_elf(file, pages);
    if (format == Format::windows_program) {
      const Coff host = read_coff(file);
      if (!host.sections.empty()) return map_sections(file, host.sections, host.is_linked, pages);
    }
  } catch (const Error& error) {
    damage.push_back({0, fmt::format("cannot read the host {}, so its bytes were only searched: {}",
                                     format == Format::host_elf ? "ELF" : "file", error.what())});
  }
  const bool is_container = is_embeddable(format);
  const Region whole{
      .end = file.size(), .content = is_container ? kPackaging : "host data", .registered = is_container};
  FileMap file_map = RegionWalker(file, whole, pages).walk();
  file_map.damage.insert(file_map.damage.begin(), damage.begin(), damage.end());
  // With no sections to go by, there is no telling which images are registered.
  for (Piece& piece : file_map.pieces) piece.image.hidden = false;
  return file_map;
}

}  // namespace kw::binary
