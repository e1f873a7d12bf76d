#include "daemon/ledger.hpp"

#include <set>

#include "launch/lease_broker.hpp"
#include "placement/generated_machines.hpp"

namespace berth::testing {
namespace {

Lease asking(const Inventory& inventory, int pid, int count, bool wait) {
  Lease lease{.holders = {{pid, 1}}, .request = {.count = count, .wait = wait}};
  for (const Slot& slot : inventory.slots) lease.request.gpus.push_back(slot.key);
  return lease;
}

}  // namespace

TEST_CASE("no GPU or core is granted twice, and the queue keeps its order") {
  for (int seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    Dice dice(seed);
    const Inventory inventory = take_inventory(generate_machine(dice));
    Ledger ledger;
    for (int pid = 1; pid < 40; ++pid) {
      const int count = dice.between(1, static_cast<int>(inventory.slots.size()));
      ledger.ask(asking(inventory, pid, count, dice.one_in(2)), inventory, {});
      if (dice.one_in(2) && !ledger.leases.empty()) {
        ledger.leases.erase(
            std::next(ledger.leases.begin(), static_cast<long>(dice.below(ledger.leases.size()))));
      }
      ledger.promote(inventory, {}, 0);
      std::set<std::string> gpus;
      CpuSet cpus;
      bool waiting = false;
      for (const Lease& lease : ledger.leases) {
        waiting = waiting || lease.waiting();
        REQUIRE(lease.waiting() == waiting);
        REQUIRE(
            (waiting || (std::ssize(lease.gpus) == lease.request.count && !lease.cpus.empty())));
        for (const std::string& gpu : lease.gpus) REQUIRE(gpus.insert(gpu).second);
        REQUIRE(!inventory.machine.cores_with(cpus).intersects(
            inventory.machine.cores_with(lease.cpus)));
        cpus |= lease.cpus;
      }
    }
  }
}

TEST_CASE("a job that must wait for one node holds no other") {
  std::vector<std::pair<std::size_t, protocol::Message>> sent;
  LeaseBroker broker(true, [&](std::size_t agent, const protocol::Message& message) {
    sent.emplace_back(agent, message);
  });
  const auto asked = [&](std::size_t agent, bool wait) {
    return sent.back().first == agent &&
           std::get<protocol::Acquire>(sent.back().second).wait == wait;
  };
  broker.add(0, "b");
  broker.add(1, "a");
  broker.start();
  CHECK(asked(1, true));
  broker.answered(1, {});
  CHECK(asked(0, false));
  broker.answered(0, {"busy"});
  CHECK((sent.at(2).first == 1 && std::holds_alternative<protocol::Release>(sent.at(2).second)));
  CHECK(asked(0, true));
  broker.answered(0, {});
  CHECK(asked(1, false));
  broker.answered(1, {});
  CHECK(std::holds_alternative<protocol::Proceed>(sent.back().second));
}

}  // namespace berth::testing
