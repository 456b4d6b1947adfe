#pragma once

namespace pycontext {

/// The map's value for the key. `make` gives it the first time, and only then is the key copied.
template <class Map, class Key, class Make>
auto& find_or_make(Map& map, const Key& key, Make make) {
  const auto found = map.find(key);
  return (found != map.end() ? found : map.emplace(key, make()).first)->second;
}

}  // namespace pycontext
