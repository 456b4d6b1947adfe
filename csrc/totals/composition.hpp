#pragma once
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "cache/visit.hpp"
#include "diagnosis/lineage.hpp"

namespace pycontext {

struct ToolUse {
  std::uint64_t offered = 0;  ///< In how many requests.
  std::uint64_t definition_tokens = 0;
  std::uint64_t calls = 0;
  std::uint64_t calls_not_offered = 0;
  // Each result counts once, however often it is sent.
  std::uint64_t results = 0;
  std::uint64_t result_tokens = 0;
  std::uint64_t largest_result = 0;
  std::uint64_t errors = 0;
};

/// What the prompts are made of, beyond their buckets.
class Composition {
 public:
  explicit Composition(std::set<std::string, std::less<>> document_tools)
      : document_tools_(std::move(document_tools)) {}

  void add(const Visit& visit, const Relation& relation, std::size_t context_window);

  std::map<std::string, ToolUse, std::less<>> tools;
  Buckets documents;
  std::uint64_t history_tokens = 0;  ///< The conversation bucket of requests past their first turn.
  std::uint64_t near_window_with_errors = 0;

 private:
  ToolUse& use_of(std::string_view name);
  void add_definitions(const Visit& visit);
  void add_calls(std::span<const MessagePtr> messages, const Request& request);
  void add_results(const Visit& visit, std::size_t first_message);
  void add_documents(const Visit& visit);

  std::set<std::string, std::less<>> document_tools_;
};

}  // namespace pycontext
