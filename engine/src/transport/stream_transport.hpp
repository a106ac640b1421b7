// Workers on other machines, reached through a stream of bytes to a Relay on each.
#pragma once

#include "transport/stream.hpp"
#include "transport/transport.hpp"

namespace ringstep::internal {

/// What a binding supplies to put a pool on other machines.
struct Cluster {
  std::vector<Node> nodes;
  /// Starts a Relay for a node, or for the replacement of a lost one, and a carrier for its stream.
  /// It must not wait for either. Throws os::Refused if there is no machine to use.
  std::function<void(uint32_t node, std::shared_ptr<Stream> stream)> connect;
  /// Ends that relay and its carrier, whose stream has been closed. It must not throw.
  std::function<void(uint32_t node)> disconnect;
};

/// For Launch::make_transport. The cluster says how many workers each node has, but with
/// `num_workers=0` that one worker loop runs in the node's relay.
decltype(Launch::make_transport) on_cluster(Cluster cluster);

}  // namespace ringstep::internal
