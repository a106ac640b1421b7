// Checks that a message names the facts that a user needs, whatever words connect them.
#pragma once

#include <gtest/gtest.h>

#include <cctype>
#include <initializer_list>
#include <string_view>

/// Whether `fact` is in `text` other than as part of a word or number: "env 1" is not in "env 12".
inline bool has_whole(std::string_view text, std::string_view fact) {
  const auto in_word = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
  const auto splits_word = [&](size_t at) {
    return at > 0 && at < text.size() && in_word(text[at - 1]) && in_word(text[at]);
  };
  for (size_t at = text.find(fact); at != std::string_view::npos; at = text.find(fact, at + 1)) {
    if (!splits_word(at) && !splits_word(at + fact.size())) return true;
  }
  return false;
}

/// Succeeds if `message` has every fact, in any order.
inline testing::AssertionResult mentions(std::string_view message,
                                         std::initializer_list<std::string_view> facts) {
  for (const std::string_view fact : facts) {
    if (!has_whole(message, fact)) {
      return testing::AssertionFailure() << '"' << fact << "\" is not in: " << message;
    }
  }
  return testing::AssertionSuccess();
}
