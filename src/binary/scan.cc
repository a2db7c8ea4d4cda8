// Walks from folders to files to archive members. In each file it first locates the images, then opens them
// on all cores, and keeps the results in the order of the file.
#include "binary/scan.h"

#include <algorithm>
#include <exception>
#include <fstream>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "binary/ascend/sidecar.h"
#include "binary/containers/archive.h"
#include "binary/containers/signature.h"
#include "binary/containers/unpack.h"
#include "binary/limits.h"

namespace kw::binary {
namespace {

constexpr std::size_t kMaxSidecarBytes = 64 << 20;
constexpr std::string_view kOtherFiles = "other files";

// A file, or a member of one.
struct Source {
  std::string file;
  std::string member;
  Bytes bytes;
  int depth = 0;
  // The content of the file with the same stem and the extension .json, or nothing.
  std::function<std::string()> sidecar;

  Location at(std::optional<std::uint64_t> offset) const {
    return {.file = member.empty() ? file : fmt::format("{}({})", file, member), .offset = offset};
  }
};

// Carries an error of the caller's own past the handlers that would blame it on the input.
struct VisitorFailed {
  std::exception_ptr error;
};

std::string sidecar_name_for(const std::string& name) { return fs::path(name).replace_extension(".json"); }

bool lies_within(Bytes part, Bytes whole) {
  return std::less_equal()(whole.data(), part.data()) &&
         std::less()(part.data(), whole.data() + whole.size());
}

// Hands over what was read of a member already, and then the rest of it.
void pass_rest(Archive& archive, Bytes start, Bytes block, std::uint64_t claimed,
               const std::function<void(Bytes, std::uint64_t)>& take) {
  std::uint64_t size = 0;
  const auto append = [&](Bytes more) {
    if (more.size() > claimed - size) fail("it expands to more than the {} bytes that it claims", claimed);
    take(more, size);
    size += more.size();
  };
  append(start);
  for (; !block.empty(); block = archive.read()) append(block);
  if (size != claimed) fail("it expands to {} bytes, not the {} that it claims", size, claimed);
}

Bytes read_rest(Archive& archive, Bytes start, Bytes block, std::span<std::uint8_t> room) {
  pass_rest(archive, start, block, room.size(),
            [&](Bytes more, std::uint64_t at) { std::ranges::copy(more, room.subspan(at).begin()); });
  return room;
}

// A large member is unpacked into a temporary file, whose pages can be given back as those of any other
// input.
bool is_unpacked_to_disk(std::uint64_t size) {
  constexpr std::uint64_t kMostInMemory = 256 << 20;
  std::error_code unknown;
  return size > kMostInMemory && fs::space(fs::temp_directory_path(unknown), unknown).available / 2 > size &&
         !unknown;
}

void write_rest(Archive& archive, Bytes start, Bytes block, std::uint64_t size, const fs::path& path,
                PageMeter& pages) {
  std::ofstream file(path, std::ios::binary);
  pass_rest(archive, start, block, size, [&](Bytes more, std::uint64_t /*at*/) {
    check_interrupt();
    file << as_text(more);
    pages.touched(more.size());
  });
  file.close();
  if (!file) fail("cannot write it to {}", path.parent_path().parent_path().string());
}

using Sidecars = std::unordered_map<std::string, std::string>;

// A sidecar may come after its kernel, and an archive is read only forwards, so they get a pass of their own.
// The main pass reports any damage.
Sidecars sidecars_in(Format format, Bytes bytes, std::uint64_t may_expand) {
  constexpr std::uint64_t kMostBytes = kGiB / 2;
  Sidecars sidecars;
  std::uint64_t kept = 0;
  try {
    const auto archive = Archive::open(format, bytes);
    while (const auto member = archive->next()) {
      if (archive->is_one_stream() && member->size > may_expand) break;
      if (archive->is_one_stream()) may_expand -= member->size;
      if (!member->name.ends_with(".json") || member->size > kMaxSidecarBytes || !member->obstacle.empty())
        continue;
      kept += member->size;
      if (kept > kMostBytes) break;
      std::string text(member->size, '\0');
      read_rest(*archive, {}, archive->read(), {reinterpret_cast<std::uint8_t*>(text.data()), text.size()});
      sidecars[member->name] = std::move(text);
    }
  } catch (const Error&) {
    return sidecars;
  }
  return sidecars;
}

// Given only the start of a large one, a decompressor may have nothing to show yet, so its name counts too.
bool is_packed_tar(const Source& source) {
  static const Pattern named(R"(\.(tar\.(gz|bz2|xz|zst)|tgz)$)");
  return identify(source.bytes) == Format::compressed_file &&
         (is_tarball(source.bytes) || named.found_in(source.member.empty() ? source.file : source.member));
}

class Scanner {
 public:
  explicit Scanner(const ScanOptions& options) : options_(options) {}

  Scan finish() && { return std::move(scan_); }

  void read_path(const fs::path& path) {
    if (std::error_code ignored; fs::is_directory(path, ignored)) return read_folder(path);
    if (!is_new(path)) return;
    const MappedFile file(path);
    if (path.extension() == ".json" && !file.bytes().empty()) return read_sidecar_alone(path, file.text());
    read_input(file, path);
  }

  void read_input(const Source& source, PageMeter& pages) {
    if (source.bytes.empty()) fail("{} is empty", source.file);
    if (source.bytes.size() > kMaxUnknownBytes && !is_worth_reading(source.bytes)) {
      fail("{} is not a binary of any known kind, and is past the limit of {} for searching such a file",
           source.file, format_bytes(kMaxUnknownBytes));
    }
    expansion_left_ = expansion_allowed(source.bytes.size());
    if (!read_source(source, pages)) {
      const bool is_packed = identify(source.bytes) == Format::compressed_file;
      throw Error(
          fmt::format("{} is not a binary of any known kind, and has no device code in it", source.file),
          is_packed
              ? "unpack it first"
              : "inspect reads programs, libraries, objects, archives, packages, device images and PTX");
    }
    scan_.file_bytes += source.bytes.size();
  }

  void give_up_on(const fs::path& path, std::string why) {
    scan_.skipped.push_back({path, std::move(why), {.file = path}});
    scan_.incomplete = true;
  }

 private:
  // Libraries are installed under several names that link to one file.
  bool is_new(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error || seen_.insert(real).second;
  }

  void read_input(const MappedFile& file, const fs::path& path) {
    const auto sidecar = [&] {
      const fs::path json = sidecar_name_for(path);
      std::error_code ignored;
      return fs::is_regular_file(json, ignored) ? read_file(json, kMaxSidecarBytes) : std::string();
    };
    PageMeter pages(&file);
    read_input({.file = path, .bytes = file.bytes(), .sidecar = sidecar}, pages);
  }

  void list_folder(const fs::path& folder, std::vector<fs::directory_entry>& files) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      std::error_code ignored;
      if (entry->is_regular_file(ignored)) files.push_back(*entry);
      if (entry->is_directory(ignored) && !entry->is_symlink(ignored)) list_folder(entry->path(), files);
    }
    if (error) give_up_on(folder, error.message());
  }

  void read_folder(const fs::path& folder) {
    std::vector<fs::directory_entry> files;
    list_folder(folder, files);
    std::ranges::sort(files);
    std::ranges::stable_partition(files, [](const fs::directory_entry& file) { return !file.is_symlink(); });

    bool found_binary = false;
    for (const fs::path& path : files) {
      check_interrupt();
      if (!is_new(path)) continue;
      try {
        const MappedFile file(path);
        if (pass_over({.file = path, .bytes = file.bytes()}, file.bytes().size())) {
          scan_.file_bytes += file.bytes().size();
        } else {
          found_binary = true;
          read_input(file, path);
        }
      } catch (const Error& error) {
        give_up_on(path, error.what());
      }
    }
    if (!found_binary) fail("the folder {} holds no binaries", folder.string());
  }

  // Counts a file of no interest, given at least its start, and returns whether it is one.
  bool pass_over(const Source& source, std::uint64_t size) {
    if (is_packed_tar(source)) return false;
    const bool is_packed = identify(source.bytes) == Format::compressed_file;
    if (may_pack_a_binary(source.bytes))
      scan_.skipped.push_back({source.at({}).file, "a single compressed file is not opened", source.at({})});
    if (!is_packed && is_worth_reading(source.bytes)) return false;
    scan_.other_bytes[kOtherFiles] += size;
    return true;
  }

  void read_sidecar_alone(const fs::path& path, std::string_view text) {
    Json sidecar;
    try {
      if (text.size() <= kMaxSidecarBytes) sidecar = Json::parse(text);
    } catch (const Error& error) {
      throw error.in(path.string());
    }
    if (!is_ascend_sidecar(sidecar)) {
      throw Error(fmt::format("{} is JSON, but not the sidecar of an Ascend kernel", path.string()),
                  "`kernwright compare` reads saved reports");
    }
    const fs::path binary = path.parent_path() / sidecar_binary_name(sidecar);
    if (std::error_code ignored; fs::is_regular_file(binary, ignored)) {
      if (!is_new(binary)) return;
      const MappedFile file(binary);
      PageMeter pages(&file);
      return read_input({.file = binary, .bytes = file.bytes(), .sidecar = [&] { return std::string(text); }},
                        pages);
    }
    std::ranges::move(kernels_of_sidecar(sidecar), std::back_inserter(scan_.inventory.kernels));
    scan_.skipped.push_back({"parameters and code sizes",
                             fmt::format("{} is not beside its sidecar", binary.filename().string()),
                             {.file = path}});
  }

  // Returns false for bytes of no known kind that hold no images either.
  bool read_source(const Source& source, PageMeter& pages) {
    const Format format = is_packed_tar(source) ? Format::tar : identify(source.bytes);
    if (holds_files(format)) {
      read_members(source, format, pages);
    } else if (format == Format::bitcode) {
      scan_.skipped.push_back(
          {source.at({}).file, "LLVM bitcode has no resources until it is compiled", source.at({})});
      scan_.other_bytes[kOtherFiles] += source.bytes.size();
    } else if (format == Format::unknown && is_ptx(source.bytes)) {
      read_ptx_file(source, pages);
    } else {
      FileMap file_map = locate_images(source.bytes, pages);
      if (file_map.pieces.empty() && (format == Format::unknown || format == Format::compressed_file))
        return false;
      const std::string sidecar = format == Format::ascend_elf && source.sidecar ? source.sidecar() : "";
      if (!sidecar.empty()) file_map.pieces.front().sidecar = as_bytes(sidecar);
      read_mapped(source, std::move(file_map), pages);
    }
    return true;
  }

  void read_ptx_file(const Source& source, PageMeter& pages) {
    const bool is_plain = starts_like_ptx(as_text(source.bytes));
    const std::string decoded = is_plain ? "" : decode_text(as_text(source.bytes));
    Piece piece = plain_piece(ByteReader(is_plain ? source.bytes : as_bytes(decoded)));
    piece.image.kind = ImageKind::ptx;
    piece.image.stored_bytes = source.bytes.size();
    read_mapped(source, {.pieces = {piece}, .unit_count = 1}, pages);
  }

  // Charges an expansion to the input's budget, or reports why it is refused.
  bool may_expand(std::uint64_t bytes, std::uint64_t most, const Location& location) {
    if (bytes <= most && bytes <= expansion_left_) {
      expansion_left_ -= bytes;
      return true;
    }
    const std::string limit =
        bytes > most ? "the limit of " + format_bytes(most) : "what its file may still expand to";
    scan_.findings.push_back(make_finding(
        "inspect.limit",
        fmt::format("the data claims to expand to {}, more than {}", format_bytes(bytes), limit), location));
    return false;
  }

  void read_members(const Source& source, Format format, PageMeter& pages) {
    if (source.depth == kMaxArchiveDepth) {
      scan_.findings.push_back(make_finding(
          "inspect.limit", fmt::format("archives nest deeper than the limit of {}", kMaxArchiveDepth),
          source.at(0)));
      scan_.other_bytes[kPackaging] += source.bytes.size();
      return;
    }
    std::optional<Sidecars> sidecars;
    std::uint64_t packaging = source.bytes.size();
    std::unique_ptr<Archive> archive;
    try {
      archive = Archive::open(format, source.bytes);
      while (const auto member = archive->next()) {
        check_interrupt();
        const auto sidecar = [&] {
          if (!sidecars) sidecars = sidecars_in(format, source.bytes, expansion_left_);
          return (*sidecars)[sidecar_name_for(member->name)];
        };
        const std::string name = source.member.empty() ? member->name : source.member + "/" + member->name;
        const Source inner{source.file, name, {}, source.depth + 1, sidecar};
        if (archive->is_one_stream() && !may_expand(member->size, UINT64_MAX, inner.at(0))) break;
        if (!read_member(inner, *member, *archive, source.bytes, pages))
          scan_.other_bytes[kOtherFiles] += member->size;
        packaging -= std::min(packaging, member->size);
        pages.touched(member->size);
      }
    } catch (const Error& error) {
      scan_.findings.push_back(make_finding("inspect.corrupt",
                                            fmt::format("cannot read the archive: {}", error.what()),
                                            source.at(archive ? archive->position() : 0)));
    }
    scan_.other_bytes[kPackaging] += packaging;
  }

  // False if its bytes have not been counted.
  bool read_member(Source source, const Member& member, Archive& archive, Bytes whole, PageMeter& pages) {
    if (!member.obstacle.empty()) {
      scan_.skipped.push_back({source.at({}).file, member.obstacle, source.at({})});
      return false;
    }
    try {
      Bytes block = archive.read();
      if (block.size() == member.size && lies_within(block, whole)) {
        source.bytes = block;
        if (!pass_over(source, member.size)) read_source(source, pages);
        return true;
      }
      std::vector<std::uint8_t> start;
      for (; !block.empty() && start.size() < kSniffBytes; block = archive.read())
        start.insert(start.end(), block.begin(), block.end());
      source.bytes = start;
      if (pass_over(source, member.size)) return true;
      if (archive.is_one_stream()) expansion_left_ += member.size;  // it was charged already
      if (!may_expand(member.size, kMaxUnpackedBytes, source.at(0))) return false;
      if (is_unpacked_to_disk(member.size)) {
        const TempDir folder;
        write_rest(archive, start, block, member.size, folder.path() / "member", pages);
        const MappedFile file(folder.path() / "member");
        source.bytes = file.bytes();
        PageMeter own_pages(&file);
        read_source(source, own_pages);
        return true;
      }
      Buffer buffer;
      source.bytes = read_rest(archive, start, block, buffer.reserve(member.size));
      PageMeter unmapped;
      read_source(source, unmapped);
      return true;
    } catch (const Error& error) {
      if (archive.is_one_stream()) throw;
      scan_.findings.push_back(make_finding(
          "inspect.corrupt", fmt::format("cannot unpack the member: {}", error.what()), source.at(0)));
      return false;
    }
  }

  void read_mapped(const Source& source, FileMap file_map, PageMeter& pages) {
    for (Damage& damage : file_map.damage) {
      scan_.findings.push_back(
          make_finding("inspect.corrupt", std::move(damage.message), source.at(damage.offset)));
    }
    if (file_map.refers_to_kpack) {
      scan_.skipped.push_back({"the device code of " + source.at({}).file,
                               "ROCm has moved it to separate .kpack archives, which are not read",
                               source.at({})});
    }
    for (const auto& [content, bytes] : file_map.other_bytes) scan_.other_bytes[content] += bytes;

    for (Piece& piece : file_map.pieces) {
      piece.image.file = source.file;
      piece.image.member = source.member;
      piece.image.unit += unit_count_;
    }
    unit_count_ += file_map.unit_count;
    std::erase_if(file_map.pieces, [&](const Piece& piece) {
      return options_.wanted && !piece.holds_bundle && !options_.wanted(piece.image);
    });
    for (Piece& piece : file_map.pieces) {
      const std::uint64_t most = piece.holds_bundle ? kMaxUnpackedBytes : kMaxImageBytes;
      piece.image.damaged = will_expand(piece, options_) &&
                            !may_expand(piece.image.plain_bytes, most, location_of(piece.image));
    }
    unpack_all(file_map.pieces, source, pages);
  }

  void unpack_all(const std::vector<Piece>& pieces, const Source& source, PageMeter& pages) {
    const std::string& name = source.member.empty() ? source.file : source.member;
    std::vector<Unpacked> results(pieces.size());
    Progress progress("reading " + fs::path(name).filename().string(), pieces.size());
    const auto unpack_one = [&](std::size_t i) {
      const Piece& piece = pieces[i];
      results[i] =
          piece.image.damaged ? Unpacked{.images = {{.image = piece.image}}} : unpack(piece, options_);
      pages.touched(piece.stored.size());
      progress.advance();
    };
    try {
      parallel_for(pieces.size(), unpack_one, options_.visit ? 1 : 0);
    } catch (const Error&) {
      throw VisitorFailed{std::current_exception()};  // unpack() turns every other Error into a finding
    }

    std::map<std::string, std::uint64_t> foreign;
    for (const Unpacked& result : results) {
      for (const auto& [target, bytes] : result.foreign) {
        ++foreign[target];
        scan_.other_bytes["code for other devices"] += bytes;
      }
    }
    for (const auto& [target, count] : foreign) {
      const bool is_intel = contains(target, "intel") || contains(target, "spir64");
      scan_.skipped.push_back(
          {fmt::format("{} for {}{}", count_of(count, "image"), target, is_intel ? " (Intel)" : ""),
           "only NVIDIA, AMD and Ascend code is read", source.at({})});
    }
    gather(results, scan_);
  }

  const ScanOptions& options_;
  Scan scan_;
  std::set<fs::path> seen_;
  std::uint32_t unit_count_ = 0;
  std::uint64_t expansion_left_ = 0;
};

}  // namespace

Location location_of(const Image& image) {
  return Source{.file = image.file, .member = image.member}.at(image.offset);
}

Scan scan_files(const std::vector<fs::path>& paths, const ScanOptions& options) {
  Scanner scanner(options);
  std::size_t failures = 0;
  for (const fs::path& path : paths) {
    try {
      scanner.read_path(path);
    } catch (const Error& error) {
      if (++failures == paths.size()) throw;
      scanner.give_up_on(path, error.what());
    } catch (const VisitorFailed& failure) {
      std::rethrow_exception(failure.error);
    }
  }
  return std::move(scanner).finish();
}

Scan scan_bytes(Bytes bytes, const std::string& name, const ScanOptions& options) {
  Scanner scanner(options);
  PageMeter unmapped;
  try {
    scanner.read_input({.file = name, .bytes = bytes}, unmapped);
  } catch (const VisitorFailed& failure) {
    std::rethrow_exception(failure.error);
  }
  return std::move(scanner).finish();
}

}  // namespace kw::binary
