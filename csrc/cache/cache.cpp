#include "cache/cache.hpp"

#include <stdexcept>

namespace pycontext {

bool keeps_every_block(const Rules& rules) {
  return !rules.lifetime && (rules.model == "prefix" || (rules.model == "vllm" && !rules.capacity));
}

std::unique_ptr<Cache> make_cache(Rules rules) {
  if (keeps_every_block(rules)) return make_unlimited(std::move(rules));
  const std::string model = rules.model;
  if (model == "anthropic") return make_anthropic(std::move(rules));
  if (model == "openai-breakpoints") return make_openai_breakpoints(std::move(rules));
  if (model == "lru") return make_lru(std::move(rules));
  if (rules.lifetime) return make_expiring(std::move(rules));
  if (model == "sglang") return make_sglang(std::move(rules));
  if (model == "llama.cpp") return make_llama_cpp(std::move(rules));
  if (model == "vllm") return make_vllm(std::move(rules));
  throw std::invalid_argument("unknown cache model: " + model);
}

}  // namespace pycontext
