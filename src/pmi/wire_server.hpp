#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "pmi/layout.hpp"
#include "pmi/message.hpp"
#include "pmi/wire.hpp"

namespace berth {

/// The message for the head if `request`, one whole request of either version, is an abort.
std::optional<PmiMessage> parse_abort(std::string_view request, int rank);

/// Serves PMI-1 and PMI-2, as MPICH and its relatives speak them. It owns no socket: a client's
/// bytes come in, and replies and messages for the head go out through callbacks.
class PmiWireServer {
 public:
  using Reply = std::function<void(std::size_t client, const std::string& bytes)>;
  using Send = std::function<void(PmiMessage)>;

  /// What this server's fences are called.
  static constexpr std::string_view fence_key = "pmi";

  PmiWireServer(PmiLayout layout, Reply reply, Send send);

  /// Takes bytes from a client, by its place among the layout's ranks. Nonsense aborts the job.
  void feed(std::size_t client, std::string_view bytes);
  /// Completes the fence in which the clients wait.
  void finish_fence(const std::string& data);

  /// Gives a client the answer to its request about a name.
  void finish_naming(const PmiMessage& answer);

 private:
  using Fields = std::vector<std::pair<std::string, std::string>>;
  using Values = std::map<std::string, std::string>;

  struct Client {
    std::string input;
    int version = 1;
    bool broken = false;
    std::deque<PmiCommand> naming;  ///< Its requests that wait for the head.
  };
  /// A request whose answer is not known yet.
  struct Waiting {
    std::size_t client;
    PmiCommand request;
  };

  void give_up(std::size_t client, const Error& error);
  void handle(std::size_t client, const PmiCommand& request);
  void handle_version_1(std::size_t client, const PmiCommand& request);
  void handle_version_2(std::size_t client, const PmiCommand& request);
  void get_node_attribute(std::size_t client, const PmiCommand& request);
  void store(Values& values, std::string_view key, std::string_view value);
  void ask_about_name(std::size_t client, const PmiCommand& request, std::string_view verb,
                      const std::string& name);
  void put(const PmiCommand& request);
  void enter_fence(std::size_t client, const PmiCommand& request);
  void answer_1(std::size_t client, const char* name, Fields fields = {}, int code = 0);
  void answer_2(std::size_t client, const PmiCommand& request, Fields fields = {}, int code = 0);
  void tell_head(std::size_t client, PmiMessage::Kind kind, int number = 0, std::string data = "");

  PmiLayout layout_;
  Reply reply_;
  Send send_;
  std::vector<Client> clients_;
  Values values_;
  Values node_values_;
  std::size_t stored_ = 0;  ///< The memory that those two take.
  std::string unshared_;    ///< The puts since the last fence.
  std::map<std::size_t, PmiCommand> in_fence_;
  std::vector<Waiting> node_waiters_;
};

}  // namespace berth
