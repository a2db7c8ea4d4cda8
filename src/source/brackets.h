// The lexer's second pass. Not for use outside this folder.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "source/tokens.h"

namespace kw::source {

// Sets Token::partner and Token::disabled, and reports what is left open.
void match_brackets(std::string_view text, std::span<Token> tokens, std::span<const Directive> directives,
                    std::vector<Diagnostic>& diagnostics);

}  // namespace kw::source
