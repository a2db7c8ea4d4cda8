// TileLang's libraries gain routines with every release, and a kernel may name things from a header that is
// not there. clang would refuse all such files. So each name that it misses is declared as the file uses it,
// with the type kw_::Unknown, and the file is parsed again:
//
//   tl::ascend::shmem_put(x, kPeer);      namespace tl::ascend { KW_OF_ANYTHING(shmem_put) }
//                                         extern kw_::Unknown kPeer;
//
// The checker then finds the routine in its table, or lists the call as skipped. A value is left open for
// --set.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

namespace kw::semantic {

class UndeclaredNames {
 public:
  // The scope of a member of any of the stand-ins' classes.
  static constexpr std::string_view kMember = ".";

  // `scope` is a namespace, or empty. `following` are the tokens after the name, as far as its statement
  // goes. False if that says nothing new.
  bool add(const std::string& scope, const std::string& name, std::span<const std::string> following);

  // What goes before the stand-in headers, and what goes after them.
  std::string members() const;
  std::string declarations() const;

 private:
  // Of two uses of one name, the later role here is the one that allows both.
  enum class Role : std::uint8_t { value, routine, scope, type, class_template };

  static Role role_of(std::string_view name, std::span<const std::string> following);

  std::map<std::pair<std::string, std::string>, Role> roles_;
  std::set<std::string> first_arguments_;  // of class templates, which are taken to be types
};

}  // namespace kw::semantic
