#pragma once
#include <pybind11/pybind11.h>

#include <array>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/bytes_map.hpp"
#include "request/message_store.hpp"

namespace pycontext::bindings {

/// For the formats that Python reads. A message or a tool that a log repeats becomes one Python
/// object, which nobody may change. What is made of it is then made once, and it is stored once.
/// It is a cache, and the GIL guards it.
class SharedValues {
 public:
  [[nodiscard]] static SharedValues& of_process();

  /// Consumes a value. With `is_history`, a list's objects are shared whatever it is called.
  pybind11::object parse(json::Parser& parser, bool is_history);
  /// `make(item)` for each item, remembered for those that are shared.
  pybind11::list each(const pybind11::object& make, const pybind11::list& items);
  /// Null unless the object is shared or, for tools, is a list of such.
  MessagePtr stored(pybind11::handle object, Field field, MessageStore& store);
  /// About the bytes of its JSON.
  [[nodiscard]] std::size_t size_of(pybind11::handle object, std::size_t depth = 0) const;
  void forget();

 private:
  class Use;
  struct Entry;
  using Guesses = std::array<Entry*, 2>;

  struct Entry {
    pybind11::object object;
    std::size_t size = 0;
    std::string_view raw{};  ///< Empty for one that was made in Python.
    Guesses next{};
    MessagePtr stored{};
    std::vector<std::pair<pybind11::object, pybind11::object>> made{};
  };

  pybind11::object value(json::Parser& parser, bool is_history);
  Entry& item(json::Parser& parser, Guesses& guesses);
  Entry& share(pybind11::handle object, std::size_t size);
  [[nodiscard]] Entry* find(pybind11::handle object) const;

  std::deque<Entry> entries_;
  BytesMap<Entry*> by_text_;
  std::unordered_map<const PyObject*, Entry*> by_object_;
  BytesMap<MessagePtr> catalogues_;  ///< By the addresses of their tools.
  BytesMap<pybind11::object> keys_;
  Guesses first_{};
  std::size_t bytes_ = 0;
  std::size_t users_ = 0;
};

}  // namespace pycontext::bindings
