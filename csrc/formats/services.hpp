#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/find_or_make.hpp"
#include "request/request.hpp"

namespace pycontext {

/// All that a record says of who served its call. Any of it may be empty.
struct Evidence {
  std::string_view asked_model;
  std::string_view logged_model;  ///< The wrapper's.
  std::string_view answered_model;
  std::string_view provider;         ///< The wrapper's.
  std::string_view marked_provider;  ///< The one whose marks the response has.
  std::string_view url;
  std::string_view tier;
  std::string_view region;
  bool reports_cache = false;
};

/// Asks who served a call once for each distinct evidence. `pycontext/prices/providers.py` answers.
class Services {
 public:
  std::function<Service(const Evidence&)> identify = [](const Evidence& evidence) {
    return Service{std::string(evidence.asked_model), {}, {}};
  };

  const std::shared_ptr<Service>& of(const Evidence& e) {
    constexpr std::size_t kMostKept = 4096;
    key_.clear();
    for (const auto text : {e.asked_model, e.logged_model, e.answered_model, e.provider,
                            e.marked_provider, e.url, e.tier, e.region})
      key_.append(text).push_back('\0');
    auto& known = e.answered_model.empty() ? unanswered_ : answered_;
    if (known.size() > kMostKept) known.clear();
    return find_or_make(known, key_, [&] {
      // A response may show what a name stands for.
      if (&known == &answered_) unanswered_.clear();
      return std::make_shared<Service>(identify(e));
    });
  }

 private:
  std::string key_;
  std::unordered_map<std::string, std::shared_ptr<Service>> answered_;
  std::unordered_map<std::string, std::shared_ptr<Service>> unanswered_;
};

}  // namespace pycontext
