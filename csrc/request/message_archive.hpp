#pragma once
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "base/places.hpp"
#include "request/message.hpp"

namespace pycontext {

/// Messages in a spool, each written once. Of one in a plain file it keeps only the place.
class MessageArchive {
 public:
  explicit MessageArchive(Spool& spool) : spool_(&spool) {}

  Spool::Place put(const Message& message);
  /// For as long as the message lives, `get` gives that very one.
  void keep_in_reach(const MessagePtr& message, Spool::Place place);
  MessagePtr get(Spool::Place place);

  /// The memory of the messages that had to be parsed again since the last call.
  std::size_t take_new_bytes() { return std::exchange(new_bytes_, 0); }

 private:
  Spool::Place write(const Message& message);

  Spool* spool_;
  std::vector<std::shared_ptr<const LogFile>> files_;
  Places<Message> places_;
  WeakMap<Message> by_place_;
  std::size_t new_bytes_ = 0;
};

}  // namespace pycontext
