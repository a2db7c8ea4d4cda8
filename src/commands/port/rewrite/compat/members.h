// Whether a bare name means a member of the class that it is used in. A method sees members that are
// declared after it, in a base, or in another file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "commands/port/rewrite/file_rewrite.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {

class MemberLookup {
 public:
  // Maybe: several classes have the owner's name, and only some have the member.
  enum class Found : std::uint8_t { No, Maybe, Yes };

  struct Class {
    std::string name;
    std::vector<std::string> bases;
    source::Range body;
    bool has_member = false;
  };

  MemberLookup(const FileRewrite& file, std::string_view member);

  Found at(source::Index use);

 private:
  Found in(const Class& owner);
  Found in_class_named(const std::string& name);

  const FileRewrite& file_;
  std::string_view member_;
  std::vector<Class> classes_;
  std::vector<FunctionOutline> functions_;
  std::map<std::string, Found> by_name_;
};

}  // namespace kw::port
