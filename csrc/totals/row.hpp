#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "diagnosis/ledger.hpp"

namespace pycontext {

/// What the pass found for one request.
struct Row {
  Location location;
  std::optional<Microseconds> time;
  std::uint64_t conversation = 0;
  std::uint32_t turn = 0;
  Ledger ledger;
  Usage usage;
  std::uint64_t sent_prefix = 0;
  std::uint64_t written = 0;
  std::optional<double> cost;
  std::optional<double> lost_cost;
  bool is_exact = false;
  std::optional<std::string> cause;
  std::optional<std::string> break_path;
};

/// Any set of requests, added up.
struct Slice {
  std::uint64_t requests = 0;
  std::uint64_t total = 0;
  std::uint64_t hit = 0;
  std::uint64_t lost = 0;
  std::optional<double> cost = 0.0;  ///< Unknown if any of their prices is.

  Slice& operator+=(const Slice& other);
  [[nodiscard]] static Slice of(const Row& row) {
    return {1, row.ledger.buckets.sum(), row.ledger.hit, row.ledger.misses[Miss::Break], row.cost};
  }
};

inline void add_cost(std::optional<double>& total, std::optional<double> cost) {
  total = total && cost ? std::optional(*total + *cost) : std::nullopt;
}

inline Slice& Slice::operator+=(const Slice& other) {
  requests += other.requests;
  total += other.total;
  hit += other.hit;
  lost += other.lost;
  add_cost(cost, other.cost);
  return *this;
}

}  // namespace pycontext
