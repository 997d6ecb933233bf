#pragma once

#include <algorithm>
#include <numeric>

#include "sim/ops/sparse/sparse_keys.hpp"
#include "sim/program/index.hpp"

namespace tilesim {

// The rows of K that each query attends to. No address can depend on computed values, so a fixed
// scatter stands for the indexer's choice: runs of adjacent keys, one from each equal part of those
// that the query sees.
//
// K has the cached keys, latest first, and then the tokens that windows reach. So a query that
// takes all the keys and tokens before it takes adjacent rows.
class ChosenKeys {
 public:
  explicit ChosenKeys(const Workload& workload)
      : keys_(sparse_keys(workload)),
        window_(std::min(workload.own<SparseAttentionKeys>().window.value_or(0), *keys_.seq_kv)),
        most_(keys_.top_k ? *keys_.top_k * keys_.block_size : keys_.cached_keys()),
        run_(std::gcd(keys_.block_size > 1 ? keys_.block_size : kRun,
                      window_ < keys_.seq_kv ? window_ : 0)),
        cached_(round_up(keys_.cached_keys(), run_)) {}

  // Each multiple of this in a query's list starts so many adjacent rows.
  Count run() const { return run_; }
  Count rows() const {
    return cached_ + (window_ > 0 ? std::min(*keys_.seq_q + window_ - 1, *keys_.seq_kv) : 0);
  }
  Count pairs() const { return keys_.pairs(1, window_) + keys_.pairs(keys_.compression, most_); }

  // The length of a query's list.
  Index count(const Index& query) const {
    return min(keys_.tokens_to(query), window_) + min(seen(query), most_);
  }

  // `list` numbers the lists of all sequences, queries and heads.
  Index row(const Index& list, const Index& query, const Index& place) const {
    const Index chosen = min(seen(query), most_);
    const Index runs = ceil_div(most_, run_);
    const Index all = max(seen(query) / run_, runs);
    const Index run = (place - window_) / run_;
    const Index begin = run * all / runs;
    const Index drawn = scatter(list, run) % max((run + 1) * all / runs - begin, 1);
    Index key =
        choose(all > runs, cached_ - (all - begin - drawn) * run_ + (place - window_) % run_,
               cached_ - chosen + place - window_);
    if (window_ == 0) {
      return key;
    }
    const Index recent = rows() - *keys_.seq_q + query + 1 - window_ + place;
    return choose(keys_.tokens_to(query) <= window_, cached_ - chosen + place,
                  choose(place < window_, recent, key));
  }

 private:
  // Single keys are drawn so many at a time, which simulates that much faster. A key's row is long
  // enough for memory to serve it as well alone.
  static constexpr Count kRun = 32;

  Index seen(const Index& query) const { return keys_.tokens_to(query) / keys_.compression; }

  static Index scatter(const Index& list, const Index& run) {
    constexpr Count kPrime = 2'147'483'647;
    const Index mixed = (list % kPrime * 48'271 + run * 1'664'525) % kPrime;
    return mixed * mixed % kPrime;
  }

  SparseKeys keys_;
  Count window_;
  Count most_;
  Count run_;
  Count cached_;
};

}  // namespace tilesim
