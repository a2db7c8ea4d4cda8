#include "commands/port/rewrite/compat/dialect.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/port/rewrite/compat/dictionary.h"
#include "commands/port/rewrite/functions.h"

namespace kw::port {
namespace {

using source::Index;
using source::Kind;
using source::kNoToken;
using source::Range;
using source::Tokens;

bool is_vector_type(const FileRewrite& file, std::string_view name) {
  const Word* word = find_word(name);
  if (word != nullptr && word->action == Action::VectorType) return true;
  return name == "cuComplex" || name == "cuFloatComplex" || name == "cuDoubleComplex" ||
         name == "cufftComplex" || name == "cufftDoubleComplex" ||
         file.project.defines(name, Definition::Type);
}

// The bracket that `at` lies directly inside.
Index enclosing_bracket(const Tokens& tokens, Index at) {
  for (Index i = at; i-- > 0;) {
    const Index partner = tokens.partner(i);
    if (partner == kNoToken) continue;
    if (partner > at) return i;
    i = std::min(i, partner);
  }
  return kNoToken;
}

// The name of the class whose body opens at `brace`, or nothing.
std::string_view class_name(const Tokens& tokens, Index brace) {
  std::string_view name;
  for (Index i = brace; i-- > 0;) {
    if (tokens.is(i, ";") || tokens.is(i, "{") || tokens.is(i, "}")) break;
    if (tokens.is(i, "class") || tokens.is(i, "struct")) return name;
    if (tokens.is(i, ")") && tokens.partner(i) != kNoToken) {
      i = tokens.partner(i) - 1;  // An attribute.
    } else if (tokens.is(i, Kind::Identifier)) {
      name = tokens.text(i);
    }
  }
  return {};
}

bool declares(const Tokens& tokens, Range scope, std::string_view name) {
  for (Index i = scope.begin; i < scope.end; ++i) {
    if (tokens.is(i, name) && tokens.is(i - 1, Kind::Identifier)) return true;
    if (tokens.partner(i) != kNoToken) i = std::max(i, tokens.partner(i));
  }
  return false;
}

std::string_view type_of(const Tokens& tokens, Range parameter) {
  return tokens.text(parameter.begin + (tokens.is(parameter.begin, "const") ? 1 : 0));
}

// The word before the nearest declaration of the variable at `use`.
std::string_view declared_type(const Tokens& tokens, Index use) {
  constexpr Index kFurthest = 2000;
  if (!tokens.is(use, Kind::Identifier)) return {};
  for (Index i = use - 1; i < use && use - i < kFurthest; --i) {
    if (tokens.is(i, tokens.text(use)) && tokens.is(i - 1, Kind::Identifier)) return tokens.text(i - 1);
  }
  return {};
}

// A pair may be a complex number or a 64-bit word, on which these do not work element by element.
// HIP's operator would win wherever the scalar is not of just the type that the project's takes.
void take_any_scalar(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const std::string_view op = tokens.text(at + 1);
  if ((op != "<<" && op != ">>" && op != "+" && op != "-") || !tokens.is(at + 2, "(")) return;
  const Index body = tokens.partner(at + 2) + 1;
  const std::vector<Range> parameters = tokens.split(tokens.inside(at + 2));
  if (parameters.size() != 2 || !tokens.is(body, "{") || tokens.partner(body) == kNoToken ||
      tokens[at].in_directive || tokens.is(tokens.partner(body) + 1, "KERNWRIGHT_CONVERT_SCALAR")) {
    return;
  }
  const std::string_view pair = type_of(tokens, parameters[0]);
  const std::string_view scalar = type_of(tokens, parameters[1]);
  const Word* word = find_word(pair);
  if (word == nullptr || word->action != Action::VectorType || !pair.ends_with('2') ||
      file.project.defines(pair) ||
      !contains(" int unsigned uint uint32_t float double ", fmt::format(" {} ", scalar))) {
    return;
  }
  for (Index i = at; i > 0 && !contains(";{}", tokens.text(i)); --i) {
    if (tokens.is(i, "friend") || tokens.is(i, "template")) return;
  }
  const std::string_view whole = scalar == "unsigned" ? tokens.text(parameters[1]) : "";
  if (contains(whole, "long ") || contains(whole, "short ") || contains(whole, "char ")) return;
  file.edits.insert_after(tokens.partner(body),
                          fmt::format(" KERNWRIGHT_CONVERT_SCALAR({}, {}, {})", pair, op, scalar));
  file.need_header("kernwright/vector_operators.h");
}

// One value in braces may be a vector's first element, or a whole vector that is being copied.
void leave_choice_to_compiler(FileRewrite& file, std::string_view type, Range value) {
  const Tokens& tokens = file.tokens;
  const std::string_view first = tokens.text(value.begin);
  const bool may_be_several =
      tokens[value.begin].in_directive || file.project.defines(first, Definition::Macro);
  if (first == "kwr" || first == "{" || first == "." || first.starts_with("make_") || may_be_several) return;
  file.edits.insert_before(value.begin, fmt::format("kwr::braced<{}>(", type));
  file.edits.insert_after(value.end - 1, ")");
  file.need_header("kernwright/vector_operators.h");
}

}  // namespace

void name_cleared_type(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const bool is_statement = tokens.is(at - 2, ";") || tokens.is(at - 2, "{") || tokens.is(at - 2, "}");
  if (!tokens.is(at + 1, "{") || !tokens.is(at + 2, "}") || !is_statement || file.options.gate) return;
  const std::string_view type = declared_type(tokens, at - 1);
  if (type == "half2" || type == "__half2") file.edits.insert_before(at + 1, type);
}

void convert_index(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const bool is_index = tokens.is(at + 1, "threadIdx") || tokens.is(at + 1, "blockIdx") ||
                        tokens.is(at + 1, "blockDim") || tokens.is(at + 1, "gridDim");
  if (is_index && !tokens.is(at + 2, ".") &&
      (tokens.is(at - 2, "uint3") || declared_type(tokens, at - 1) == "uint3"))
    file.edits.replace(at + 1, fmt::format("make_uint3({0}.x, {0}.y, {0}.z)", tokens.text(at + 1)));
}

void prefer_own_atomics(FileRewrite& file, std::span<const FunctionOutline> functions) {
  constexpr std::string_view kInHip[] = {"atomicAdd", "atomicSub", "atomicMin", "atomicMax", "atomicAnd",
                                         "atomicOr",  "atomicXor", "atomicCAS", "atomicExch"};
  const Tokens& tokens = file.tokens;
  for (const Index name : tokens.starting_with({"atomic"})) {
    const bool is_declared = tokens.is(name - 1, Kind::Identifier) && tokens.is(name + 1, "(") &&
                             !tokens[name].in_directive && function_at(functions, name) == nullptr;
    if (!is_declared || tokens.is(name - 1, "KERNWRIGHT_PREFER") ||
        std::ranges::count(kInHip, tokens.text(name)) == 0)
      continue;
    // A template would win too often: it must go on losing to the overloads that CUDA has.
    Index head = name;
    while (head > 0 && !tokens.is(head, ";") && !tokens.is(head, "}") && !tokens.is(head, "template")) --head;
    if (tokens.is(head, "template")) continue;
    file.edits.insert_before(name, "KERNWRIGHT_PREFER ");
    file.need_header("kernwright/vector_operators.h");
  }
}

void name_dependent_templates(FileRewrite& file, std::span<const FunctionOutline> functions) {
  const Tokens& tokens = file.tokens;
  for (const FunctionOutline& function : functions) {
    if (!tokens.is(function.head, "template")) continue;
    const Range parameters{function.head + 2,
                           std::min(tokens.closing_angle(function.head + 1), function.name)};
    const auto is_parameter = [&](Index i) {
      return tokens.is(i, Kind::Identifier) && find_token(tokens, parameters, tokens.text(i)) != kNoToken;
    };
    for (Index i = function.body.begin; i < function.body.end; ++i) {
      if (!tokens.is(i, "::") || !tokens.is(i - 1, ">") || !tokens.is(i + 2, "<")) continue;
      const Index close = tokens.closing_angle(i + 2);
      if (close == kNoToken || !tokens.is(close + 1, "(")) continue;
      Index argument = i - 2;
      while (argument > function.body.begin && !tokens.is(argument, "<") && !is_parameter(argument))
        --argument;
      if (is_parameter(argument)) file.edits.insert_before(i + 1, "template ");
    }
  }
}

void mend_default_argument(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  if (tokens.is(at + 1, "class") && tokens.is(at + 3, "::") && !file.options.gate)
    return file.edits.replace(at + 1, "typename");
  const bool ends = tokens.is(at + 2, ")") || tokens.is(at + 2, ",");
  if (!ends || !tokens.is(at - 1, tokens.text(at + 1)) || !tokens.is(at - 2, Kind::Identifier)) return;
  const Index parameters = enclosing_bracket(tokens, at);
  Index body = tokens.is(parameters, "(") ? enclosing_bracket(tokens, parameters) : kNoToken;
  while (tokens.is(body, "{") && !declares(tokens, tokens.inside(body), tokens.text(at + 1)))
    body = enclosing_bracket(tokens, body);
  const std::string_view owner = tokens.is(body, "{") ? class_name(tokens, body) : "";
  if (!owner.empty()) file.edits.insert_before(at + 1, std::string(owner) + "::");
}

void prefer_own_operator(FileRewrite& file, Index at) {
  // The others are templates in HIP, and lose to the project's anyway.
  constexpr std::string_view kContested[] = {"*", "/", "+=", "-=", "*=", "/=", "++", "--"};
  const Tokens& tokens = file.tokens;
  const std::string_view before = tokens.text(at - 1);
  if (!file.options.gate && before != "::") take_any_scalar(file, at);
  if (file.options.gate || before == "KERNWRIGHT_PREFER" || before == "::" || before == "." ||
      before == "->" || before == "return" || std::ranges::count(kContested, tokens.text(at + 1)) == 0 ||
      !tokens.is(at + 2, "(")) {
    return;
  }
  const std::vector<Range> parameters = tokens.split(tokens.inside(at + 2));
  if (parameters.size() != 2) return;
  const std::string_view type = type_of(tokens, parameters[0]);
  // In a macro the type may be an argument.
  if (type != type_of(tokens, parameters[1]) || !(tokens[at].in_directive || is_vector_type(file, type)))
    return;
  file.edits.insert_before(at, "KERNWRIGHT_PREFER ");
  file.need_header("kernwright/vector_operators.h");

  const Index body = tokens.partner(at + 2) + 1;
  const Word* word = find_word(type);
  if (before == "void" && tokens.is(body, "{") && tokens.partner(body) != kNoToken && word != nullptr &&
      word->action == Action::VectorType) {
    file.edits.insert_after(tokens.partner(body),
                            fmt::format(" KERNWRIGHT_ANY_SCALAR({}, {})", type, tokens.text(at + 1)));
  }
}

void complete_initialiser(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  const std::string_view type = tokens.text(at);
  Index open = at + 1;
  if (tokens.is(open, Kind::Identifier)) open += tokens.is(open + 1, "=") ? 2 : 1;
  // After an arrow the brace opens a function.
  if (!tokens.is(open, "{") || tokens.is(at - 1, "->") || file.options.gate || file.project.defines(type))
    return;
  if (type.ends_with('1')) {  // HIP's constructor is explicit.
    if (tokens.is(open - 1, "=")) file.edits.replace(open - 1, "");
    return;
  }
  const Range inside = tokens.inside(open);
  const std::string_view after = tokens.text(inside.end + 1);
  if (inside.empty() || tokens.is(inside.end - 1, ",") || tokens.is(inside.end - 1, ";") || after.empty())
    return;

  const auto given = static_cast<int>(tokens.split(inside).size());
  const bool is_number = tokens.is(inside.end - 1, Kind::Number) && inside.size() <= 2;
  if (tokens.is(inside.end - 1, "...") || tokens.is(inside.end - 1, "__VA_ARGS__")) return;
  if (given == 1 && !is_number) return leave_choice_to_compiler(file, type, inside);
  std::string zeros;
  for (int i = given; i < type.back() - '0'; ++i) zeros += ", 0";
  if (!zeros.empty()) file.edits.insert_after(inside.end - 1, zeros);
}

bool may_narrow(const Tokens& tokens, Index at) {
  const Range inside = tokens.inside(at);
  const bool is_block =
      tokens.is(at - 1, ")") || tokens.is(inside.end - 1, ";") || tokens.is(inside.end - 1, "}");
  if (is_block || tokens[inside.end - 1].in_directive != tokens[at].in_directive) return false;
  for (Index back = 1; back <= 5 && !tokens.is(at - back, ";"); ++back) {
    if (tokens.is(at - back, "enum")) return false;
  }
  for (Index i = inside.begin; i < inside.end; ++i) {
    if (tokens.is(i, Kind::Identifier) || tokens.is(i, "-") || tokens.text(i).starts_with("0x")) return true;
  }
  return false;
}

void quote_pragmas(FileRewrite& file) {
  const Tokens& tokens = file.tokens;
  for (const source::Directive& directive : tokens.directives()) {
    const Range pragma{directive.body.begin + 1, directive.body.end};
    if (directive.name != "define" || pragma.size() < 3 || !tokens.is(pragma.begin, "#") ||
        !tokens.is(pragma.begin + 1, "pragma"))
      continue;
    const std::string text = tokens.flat_text({pragma.begin + 2, pragma.end});
    if (!contains(text, "\"")) file.edits.replace(pragma, fmt::format("_Pragma(\"{}\")", text));
  }
}

void part_macros_from_strings(FileRewrite& file) {
  const Tokens& tokens = file.tokens;
  for (Index i = 0; i < tokens.size() && !file.options.gate; ++i) {
    if (!tokens.is(i, Kind::String) || tokens[i].end != tokens[i + 1].begin ||
        !tokens.is(i + 1, Kind::Identifier))
      continue;
    const std::string_view name = tokens.text(i + 1);
    const bool is_macro = name.starts_with("__") || (name[0] >= 'A' && name[0] <= 'Z');
    if (is_macro && !tokens.is(i - 1, "operator")) file.edits.insert_after(i, " ");
  }
}

void keep_overloads_apart(FileRewrite& file) {
  const Tokens& tokens = file.tokens;
  const auto takes = [&](const FunctionOutline& function, std::string_view type) {
    return tokens.is(function.name + 2, type) ||
           (tokens.is(function.name + 2, "const") && tokens.is(function.name + 3, type));
  };
  const std::vector<FunctionOutline> functions = find_functions(tokens);
  for (const FunctionOutline& function : functions) {
    if (!takes(function, "CUresult") || tokens.is(function.head, "template")) continue;
    const bool collides = std::ranges::any_of(functions, [&](const FunctionOutline& other) {
      return tokens.is(other.name, tokens.text(function.name)) &&
             (takes(other, "cudaError_t") || takes(other, "cudaError"));
    });
    if (collides) file.edits.insert_before(function.head, "template <class = void> ");
  }
}

void convert_launch_sizes(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  Index size = at + 1;
  for (int seen = 0; seen < 2 && size < tokens.size(); ++seen) {
    const bool is_alone = tokens.is(size + 1, ",") || tokens.is(size + 1, ">>>");
    if (is_alone && declared_type(tokens, size) == "uint3")
      file.edits.replace(size, fmt::format("dim3({0}.x, {0}.y, {0}.z)", tokens.text(size)));
    for (; size < tokens.size() && !tokens.is(size, ",") && !tokens.is(size, ";"); ++size) {
      if (tokens.partner(size) != kNoToken) size = std::max(size, tokens.partner(size));
    }
    ++size;
  }
}

void join_launch_brackets(FileRewrite& file, Index at) {
  const Tokens& tokens = file.tokens;
  // The tokens from `first` on that spell `chevrons` together, if they do.
  const auto spell = [&](Index first, std::string_view chevrons) {
    Range range{first, first};
    while (!tokens.text(range.end).empty() && chevrons.starts_with(tokens.text(range.end)))
      chevrons.remove_prefix(tokens.text(range.end++).size());
    return chevrons.empty() ? range : Range{};
  };
  const Range open = spell(at, "<<<");
  if (open.empty() || tokens.is(at - 1, "operator")) return;
  for (Index i = open.end; i < tokens.size() && !tokens.is(i, ";"); ++i) {
    if (const Range close = spell(i, ">>>"); !close.empty() && tokens.is(close.end, "(")) {
      if (close.size() > 1) file.edits.replace(close, ">>>");
      return file.edits.replace(open, "<<<");
    }
    if (tokens.partner(i) != kNoToken && tokens.partner(i) > i) i = tokens.partner(i);
  }
}

}  // namespace kw::port
