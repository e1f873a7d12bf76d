#include "head/advice.hpp"

#include <fmt/format.h>

namespace berth {

void Advice::take(const protocol::Notice& notice, const std::string& host) {
  if (notices_.insert(notice.text).second)
    say_(log::Level::info, (host.empty() ? "" : "on " + host + ", ") + notice.text);
}

void Advice::take(const protocol::Crowded& crowded) {
  if (!crowded_ || crowded.idle > crowded_->idle) crowded_ = crowded;
}

void Advice::watch(Poller& poller, const MpiWatch& mpi, std::size_t ranks) {
  constexpr double patience = 20;
  if (mpi_explained_ || !mpi.incomplete(ranks)) return;
  explain_mpi_at_ = std::min(explain_mpi_at_, after(patience));
  mpi_explained_ = poller.reached(explain_mpi_at_);
  if (mpi_explained_) say_(log::Level::warning, mpi.waiting_text(ranks));
}

void Advice::conclude(std::string_view errors) const {
  if (crowded_) {
    say_(log::Level::info,
         fmt::format("note: rank {}'s threads waited for its cores, which were busy {:.0f}% of the "
                     "time, while those of other ranks on its node were idle {:.0f}% of it. "
                     "--cores shared may be faster.",
                     crowded_->rank, crowded_->busy * 100, crowded_->idle * 100));
  }
  if (!no_pmix_.empty() && errors.find("MPI") != std::string_view::npos)
    say_(log::Level::warning, "Open MPI could not start here: " + no_pmix_);
}

}  // namespace berth
