// Implements both ends of the pipes between a head and the writer of its record.
#include "records/writer.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/files.hpp"
#include "os/process.hpp"
#include "os/shared_page.hpp"
#include "os/spawn.hpp"
#include "records/store.hpp"

namespace berth {
namespace {

/// Writes each text that comes on stdin to the record's file, and then answers with a byte.
int write_records(const Environment& environment) {
  umask(077);
  if (chdir("/") != 0 || !make_records_folder(environment)) return 0;
  const std::string folder = records_folder(environment);
  prune_records(folder);
  std::string received;
  std::string path;
  std::optional<JobRecord> record;
  // A job's first texts follow each other closely, and only the last of them is written.
  for (Instant due = never;;) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    const bool is_quiet =
        poll(&input, 1, poll_timeout(std::min(due, after(record_heartbeat)))) == 0;
    const auto bytes = is_quiet ? "" : read_some(STDIN_FILENO);
    received += bytes.value_or("");
    const std::size_t end = received.rfind('\0');
    if (end != std::string::npos) due = std::min(due, after(0.02));
    if (bytes && Clock::now() < due) {
      if (is_quiet) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
      continue;
    }
    if (end != std::string::npos) {
      const std::size_t start = received.rfind('\0', end - 1) + 1;
      record = parse_record(std::string_view(received).substr(start, end - start));
      received.erase(0, end + 1);
    } else if (!record || record->state != JobPhase::running) {
      return 0;
    }
    if (!bytes && record->state == JobPhase::running) record->state = JobPhase::killed;
    try {
      write_file(path = folder + "/" + record_name(*record), record_json(*record), Durable::no);
      send(STDIN_FILENO, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    } catch (const Error&) {
      path.clear();  // The disk is full or read-only. A later text may fit.
    }
    if (!bytes) return 0;
    due = never;
  }
}

}  // namespace

RecordWriter::RecordWriter(const Environment& environment) {
  std::array<int, 2> ends{};
  if (records_folder(environment).empty() ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return;
  answers_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  const Fd nothing(open("/dev/null", O_WRONLY | O_CLOEXEC));
  // The writer ignores the signals that a scheduler sends to all of a job's processes.
  const SharedPage<pid_t> id;
  spawn_detached({.command = {"berth-record"},
                  .own_session = true,
                  .ignored_signals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
                                      SIGXFSZ, SIGALRM, SIGTSTP},
                  .body = [&] { return write_records(environment); }},
                 {theirs.get(), nothing.get(), nothing.get()}, &*id);
  pid_ = *id;
  texts_ = Outbox(Fd(fcntl(answers_.get(), F_DUPFD_CLOEXEC, 0)));
}

void RecordWriter::watch(Poller& poller) {
  texts_.flush(poller);
  if (next_.empty() || !texts_.empty() || !texts_.open()) return;
  texts_.queue() = std::exchange(next_, {}) + '\0';
  texts_.flush(poller);
}

void RecordWriter::finish() {
  Instant last_able_to_run = Clock::now();
  for (Poller poller; answers_; poller.wait()) {
    watch(poller);
    if (texts_.empty()) shutdown(answers_.get(), SHUT_WR);
    const auto answer = read_some(answers_.get());
    has_written_ = has_written_ || (answer && !answer->empty());
    if (!answer) return;
    // A disk that has taken an earlier text is given longer than one that may be hung.
    while (poller.reached(after(has_written_ ? 0.5 : 0.1, last_able_to_run))) {
      const auto writer = read_process(pid_);
      if (!writer || writer->state != 'R') return;
      last_able_to_run = Clock::now();
    }
    poller.on_readable(answers_.get(), [] {});
  }
}

}  // namespace berth
