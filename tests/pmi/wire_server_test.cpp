#include "pmi/wire_server.hpp"

#include <deque>

#include "pmi/router.hpp"
#include "testing.hpp"

namespace berth::testing {
namespace {

/// Two nodes of two ranks and one, joined by a router as the head joins them.
struct Cluster {
  Cluster() {
    for (const int node : {0, 1}) {
      const auto server = static_cast<std::size_t>(node);
      servers.emplace_back(
          PmiLayout{"job", {{2, 1}}, {"a", "b"}, node, Numbering{{2, 1}}.ranks_on(node), 3},
          [this, server](std::size_t client, const std::string& bytes) {
            replies.at(2 * server + client) = bytes;
          },
          [this, server](PmiMessage message) {
            heard.push_back(message);
            for (const auto& delivery : router.route(server, std::move(message))) {
              if (delivery.message.kind == PmiMessage::Kind::named) {
                servers.at(delivery.servers.front()).finish_naming(delivery.message);
                continue;
              }
              for (PmiWireServer& each : servers) each.finish_fence(delivery.message.data);
            }
          });
    }
  }
  std::string ask(std::size_t rank, const std::string& request) {
    replies.at(rank).clear();
    servers.at(rank / 2).feed(rank % 2, request);
    return replies.at(rank);
  }

  PmiRouter router{{0, 0, 1}};
  std::deque<PmiWireServer> servers;
  std::array<std::string, 3> replies;
  std::vector<PmiMessage> heard;
};

}  // namespace

TEST_CASE("a value crosses nodes at the barrier, which waits for every rank") {
  Cluster cluster;
  cluster.ask(2, "cmd=put kvsname=job key=k value=v\n");
  CHECK(mentions(cluster.ask(0, "cmd=get kvsname=job key=k\n"), "rc=-1"));
  CHECK(cluster.ask(0, "cmd=barrier_in\n").empty());
  CHECK(cluster.ask(2, "cmd=barrier_in\n").empty());
  CHECK(cluster.ask(1, "cmd=barrier_in\n").starts_with("cmd=barrier_out"));
  CHECK(cluster.replies[2].starts_with("cmd=barrier_out"));
  CHECK(cluster.ask(0, "cmd=get kvsname=job key=k\n").ends_with("value=v\n"));
  CHECK(
      cluster.ask(2, "cmd=get key=PMI_process_mapping\n").ends_with("(vector,(0,1,2),(1,1,1))\n"));
}

TEST_CASE("a request that never ends aborts the job") {
  Cluster cluster;
  cluster.ask(1, std::string(max_pmi_request + 1, 'x'));
  REQUIRE(cluster.heard.size() == 1);
  CHECK((cluster.heard[0].kind == PmiMessage::Kind::abort && cluster.heard[0].rank == 1));
}

TEST_CASE("an abort is known in both versions") {
  CHECK(parse_abort("cmd=abort exitcode=9\n", 0).value_or(PmiMessage()).number == 9);
  CHECK(parse_abort("18    cmd=abort;msg=why;", 0).value_or(PmiMessage()).data == "why");
  CHECK(!parse_abort("cmd=put key=k value=cmd=abort\n", 0));
}

}  // namespace berth::testing
