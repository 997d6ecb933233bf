// Seeded random pairs of a machine unlike the bundled ones and a workload. What must hold for each
// is worked out from the problem alone.
#include <fmt/core.h>
#include <rapidcheck.h>

#include <cmath>

#include "sim/base/yaml.hpp"
#include "sim/explore/cases.hpp"
#include "tests/support/random.hpp"
#include "tests/support/support.hpp"

namespace tilesim::test {
namespace {

Topology odd_machine(const std::string& names = "h100|h100|a100|bi_v100|chiplet|wormhole") {
  const std::string name = pick_one_of(names);
  const std::string changed = filled_in(
      "sip.count={2..4}; sip.link_bandwidth={5 GB/s|450 GB/s}; "
      "memory.bandwidth={x0.003|x0.03|x0.3|x1|x10}; " +
      std::string(name == "chiplet"    ? "cube.count={1..3}; pe.count={1..4}"
                  : name == "wormhole" ? "pe.count={1|6|16}; memory.controllers={1|5|12}"
                                       : "pe.count={1|2|3|7|16}; cube.count={1..2}; "
                                         "cache.capacity={0 B|64 KiB|512 KiB|2 MiB|6 MiB|50 MiB}"));
  RC_LOG() << name << " with " << changed << '\n';
  return bundled(name, changed);
}

// Many have enough waves of blocks for a steady state.
std::string any_gemm() {
  return filled_in(
      "{m: 2048, n: 2048|m: 4100, n: 1000|m: 512, n: 4096|m: 100, n: 520|m: 16, n: 3000}, "
      "k: {32|64|200|512}, {batch: 1|batch: 1|batch: 2|batch: 3, broadcast_a: 1}, "
      "{dtype: f16|out_dtype: f32|dtype: fp8, transpose_b: 1}");
}

std::string any_attention() {
  return filled_in(
      "op: attention, batch: {1..3}, q_heads: {4|8}, kv_heads: {1|4}, seq_q: {1|2|7|130|256}, "
      "seq_kv: {256|1000|2048}, head_dim: {32|64}, causal: {0|1}");
}

std::string any_operation() {
  const Count kind = pick_between(0, 7);
  if (kind < 5) {
    return any_gemm() +
           filled_in(
               ", kernel: {generic_gemm|generic_gemm_async|triton_pointer|cublas}, tile_m: "
               "{64|128}, "
               "tile_n: {64|128}, tile_k: 32, stages: 2, warps: 4, {group_m|group_n}: {1|4|8}, "
               "{schedule: data_parallel|schedule: persistent|schedule: stream_k|split_k: 2}, "
               "{cubes_per_sip: 1|exact: 0}");
  }
  return kind == 5 ? any_attention()
         : kind == 6
             ? filled_in(
                   "op: rowwise, function: {copy|add|rms_norm|gated_silu}, "
                   "m: {1..2000}, n: {64|1000|4096}")
             : filled_in("op: atomic_reduce, m: {1..300}, n: {64|520}, k: {1..12}, dtype: f32");
}

Result outcome_of(const Topology& topology, const Workload& one) {
  try {
    return simulate(topology, one, styles());
  } catch (const InputError& refusal) {
    RC_DISCARD(refusal.what());
  }
}

Result outcome_of(const Topology& topology, const std::string& pairs) {
  RC_LOG() << pairs << '\n';
  return outcome_of(topology, workload(pairs));
}

double seconds_taken(const Topology& topology, const std::string& pairs) {
  return seconds(outcome_of(topology, pairs).statistics.time);
}

double bytes_named(const Program& program, std::initializer_list<std::string_view> names) {
  double bytes = 0;
  for (const Tensor& tensor : program.tensors) {
    bytes += std::ranges::count(names, tensor.name) > 0 ? size_of(tensor).real() : 0;
  }
  return bytes;
}

double link_rate(const Machine& machine) {
  return machine.sip.link_bandwidth.per_second(machine.pe.clock);
}

TEST(OddMachines, NoRunBeatsItsFloors) {
  check_property(60, [] {
    const Topology topology = odd_machine();
    const Machine& machine = topology.machine;
    const std::string pairs = any_operation() + filled_in(
                                                    ", sips: {1|1|2}, cache: {cold|cold|warm}, "
                                                    "duty: {burst|burst|sustained}");
    RC_LOG() << pairs << '\n';
    const Workload one = workload(pairs);
    const Result result = outcome_of(topology, one);
    const Program& program = result.kernel.program;
    const double time = seconds(result.statistics.time);

    const bool is_atomic = one.op_name() == "atomic_reduce";
    const double read = bytes_named(program, {"A", "Q", "K", "V", is_atomic ? "" : "B"});
    const double written = bytes_named(program, {"C", "O", is_atomic ? "B" : ""});
    const double cached = machine.cache.capacity.real() * real(one.sips);
    const bool is_warm = one.cache == CacheState::Warm;
    const bool writes_all = one.duty == Duty::Sustained && !is_warm;
    const double moved = std::max(read - (is_warm ? cached : 0), 0.0) +
                         std::max(written - (writes_all ? 0 : cached), 0.0);
    const Count memories = machine.network.sliced() ? program.pes.size()
                                                    : one.sips * topology.floorplan.memories_shared;
    RC_ASSERT(time >=
              moved / real(memories) / machine.memory.bandwidth.per_second(machine.pe.clock));
    if (one.op_name() == "gemm" || one.op_name() == "attention") {
      RC_ASSERT(time >= real(program.useful_flops) / program.pes.size() /
                            machine.matrix_rate(program.compute_dtype) / machine.pe.clock.real());
    }
  });
}

TEST(OddMachines, NothingCrossesBetweenSipsFasterThanTheirLinks) {
  check_property(30, [] {
    const Topology topology = odd_machine();
    const double sips = real(topology.machine.sip.count);
    const bool is_gemm = pick_between(0, 1) == 1;
    const Count rows = 64 * pick_between(4, 16);
    // Each SIP needs all of an A, or of a result, that the SIPs hold in equal parts.
    const double time = seconds_taken(
        topology, is_gemm
                      ? fmt::format("m: {}, n: 512, k: 256, sips: {}, placement_a: row_wise, "
                                    "placement_c: column_wise",
                                    rows, topology.machine.sip.count)
                      : fmt::format("op: {}, device: sip, devices: {}, bytes: {}",
                                    pick_one_of("all_gather|all_reduce|all_to_all|reduce_scatter"),
                                    topology.machine.sip.count, rows * 512));
    RC_ASSERT(time >= real(rows) * 512 * (sips - 1) / sips / link_rate(topology.machine));
  });
}

TEST(OddMachines, TheDefaultAgreesWithTheExactRun) {
  check_property(60, [] {
    const Topology topology = odd_machine();
    const std::string pairs =
        any_operation() + filled_in(
                              ", sips: {1|1|1|2}, cache: {cold|cold|warm}, duty: "
                              "{burst|burst|burst|sustained}");
    std::string exactly = pairs;
    if (const auto given = exactly.find(", exact: 0"); given != std::string::npos) {
      exactly.erase(given, std::string_view(", exact: 0").size());
    }
    const Statistics quick = outcome_of(topology, pairs).statistics;
    const Statistics exact = outcome_of(topology, exactly + ", exact: 1").statistics;
    RC_TAG(quick.skipped > Time::zero());
    RC_ASSERT(std::abs(ratio(quick.time, exact.time) - 1) < 0.015);
    const auto moved = [](const Statistics& run) {
      return (run.traffic.memory_read + run.traffic.memory_written).real();
    };
    RC_ASSERT(std::abs(moved(quick) - moved(exact)) <= 0.015 * moved(exact));
  });
}

// The same GEMMs, as steps of one of several forms.
std::string as_steps(Count m, Count n, Count k, Count sips) {
  const std::array<std::string, 7> forms{
      "[{gemm: 'A @ B[0]', into: 'C[0]'}, {gemm: 'A @ B[1]', into: 'C[1]'}]",
      "[{let: unused = pid + 1}, {for: i, to: 2, do: [{gemm: 'A @ B[i]', into: 'C[i]'}]}]",
      "[{load: A, into: a}, {for: i, to: 3, do: [{gemm: 'a @ B[i]', into: 'C[i]', if: i < 2}]}]",
      "[{for: i, to: 2, do: [{ref: 'B[i]', as: b}, {gemm: A @ b, into: 'C[i]', handle: h}]}, "
      "{wait: all}]",
      "[{for: i, to: 2, do: [{gemm: 'A @ B[i]', into: c}, {store: c, into: 'C[i]'}]}]",
      "[{for: i, to: 2, do: [{gemm: 'A[:, :] @ B[i, :, B.column:B.column + B.columns]', "
      "into: 'C[i, :, C.column:C.column + C.columns]'}]}]",
      "[{for: i, to: 2, do: [{for: r, to: 4, do: [{let: 'top = r * cdiv(A.rows, 4)'}, "
      "{ref: 'C[i]', as: c}, {gemm: 'A[top:top + cdiv(A.rows, 4), :] @ B[i]', "
      "into: 'c[top:top + cdiv(A.rows, 4), :]'}]}]}]"};
  return fmt::format(
      "sips: {3}\ntensors:\n  A: {{shape: [{0}, {2}], placement: replicate}}\n"
      "  B: {{shape: [2, {2}, {1}], placement: column_wise}}\n"
      "  C: {{shape: [2, {0}, {1}], placement: column_wise}}\n  Spare: {{shape: [4, 4]}}\n"
      "steps: {4}\n",
      m, n, k, sips, forms[static_cast<std::size_t>(pick_between(0, std::ssize(forms) - 1))]);
}

TEST(OddMachines, StepsThatComputePlainGemmsTakeAsLongAsThose) {
  check_property(30, [] {
    const Topology topology = odd_machine("h100|a100|bi_v100");
    const Count m = pick_between(1, 300);
    const Count n = 8 * pick_between(1, 80);
    const Count k = 8 * pick_between(1, 40);
    const Count sips = pick_between(1, 2);
    const std::string steps = as_steps(m, n, k, sips);
    RC_LOG() << steps;
    const Result written = outcome_of(topology, make_workload(parse_yaml(steps, "w.yaml")));
    RC_ASSERT(seconds(written.statistics.time) ==
              seconds_taken(topology, fmt::format("m: {}, n: {}, k: {}, sips: {}, batch: 2, "
                                                  "broadcast_a: 1",
                                                  m, n, k, sips)));
  });
}

TEST(OddMachines, TwoSpellingsOfOneProblemAgree) {
  const std::vector<std::array<std::string, 2>> spellings{
      {"m: {0}, n: 264, k: 96, batch: 2", "groups: [{0}, {0}], n: 264, k: 96"},
      {"m: {0}, n: 264, k: 96, split_k: 3", "m: {0}, n: 264, k: 96, schedule: split_k, split_k: 3"},
      {"m: {0}, n: 264, k: 96, cubes_per_sip: 1, pes_per_cube: 1",
       "m: {0}, n: 264, k: 96, target_pes: 0"},
      {"m: {0}, n: 264, k: 96",
       "m: {0}, n: 264, k: 96, b_dtype: f16, epilogue: none, transpose_a: 0"},
      {"op: attention, q_heads: 4, seq_q: 200, seq_kv: {1}, head_dim: 32, batch: 2",
       "op: attention, q_heads: 4, kv_heads: 4, seq_q: [200, 200], seq_kv: [{1}, {1}], head_dim: "
       "32"},
      {"op: attention, q_heads: 8, kv_heads: 2, seq_q: 1, seq_kv: {1}, head_dim: 32, tile_m: 16, "
       "kernel: generic_decode",
       "op: attention, q_heads: 4, kv_heads: 2, seq_q: 2, seq_kv: {1}, head_dim: 32, tile_m: 16, "
       "kernel: generic_decode"},
      {"op: attention, q_heads: 4, seq_q: 1, seq_kv: {1}, head_dim: 32",
       "op: attention, q_heads: 4, seq_q: 1, seq_kv: {1}, head_dim: 32, causal: 1"},
      {"op: all_reduce, device: sip, devices: 2, bytes: {0}000",
       "op: all_reduce, device: sip, devices: 2, bytes: {0} kB"}};
  check_property(40, [&] {
    const Topology topology = odd_machine();
    const auto& pair =
        spellings[static_cast<std::size_t>(pick_between(0, std::ssize(spellings) - 1))];
    const Count size = pick_between(1, 600);
    const auto time = [&](const std::string& spelling) {
      return seconds_taken(topology, fmt::format(fmt::runtime(spelling), size, 2 * size));
    };
    RC_ASSERT(std::abs(time(pair[0]) / time(pair[1]) - 1) < 0.015);
  });
}

TEST(OddMachines, EachSipTakesAsLongAsItsShareWouldAlone) {
  const std::vector<std::string> forms{
      "m: 200, n: {}00, k: 256, kernel: generic_gemm_async",
      "op: attention, q_heads: {0}, kv_heads: {0}, seq_q: 256, seq_kv: 256, head_dim: 32",
      "op: attention, q_heads: {0}, kv_heads: {0}, seq_q: 1, seq_kv: 3000, head_dim: 32",
      "op: rowwise, function: add, m: {}00, n: 2048"};
  check_property(20, [&] {
    const Topology topology = odd_machine("h100|a100|bi_v100");
    const std::string& form =
        forms[static_cast<std::size_t>(pick_between(0, std::ssize(forms) - 1))];
    const Count size = 2 * pick_between(1, 5);
    const double alone = seconds_taken(topology, fmt::format(fmt::runtime(form), size));
    const double shared =
        seconds_taken(topology, fmt::format(fmt::runtime(form + ", sips: 2"), 2 * size));
    // Blocks start a little apart, and in another pattern in the second SIP.
    RC_ASSERT(std::abs(shared - alone) < 0.1 * alone + 0.3e-6);
  });
}

TEST(OddMachines, AnOpenChoiceIsNoSlowerThanAnyOfItsOwn) {
  check_property(30, [] {
    const Topology topology = odd_machine();
    const std::string pairs =
        pick_between(0, 2) == 0
            ? any_attention()
            : filled_in(
                  "m: {1..300}, n: {64|136|512}, k: {64|1000|4096}, sips: {1|1|2}, "
                  "duty: {burst|burst|sustained}, {batch: 1|schedule: split_k|kernel: "
                  "cublas|kernel: triton_pointer|schedule: stream_k|kernel: cuda_async}");
    const Result open = outcome_of(topology, pairs);
    const std::vector<Kernel> space = legal_kernels(topology, workload(pairs), styles());
    std::vector<Override> keys;
    for (const auto& [key, value] : choices_of(*open.kernel.style, open.kernel.tiling)) {
      keys.push_back({key, value, "the choice"});
      RC_LOG() << key << '=' << value << ' ';
    }
    // A kernel on all PEs does not say so, which leaves their number open for another search.
    const Result named = outcome_of(topology, make_workload(workload(pairs).settings, keys));
    RC_ASSERT(named.statistics.time.count() <= open.statistics.time.count());
    RC_ASSERT(named.candidates > 1 || named.statistics.time == open.statistics.time);
    for (int tried = 0; tried < 4; ++tried) {
      const auto other = static_cast<std::size_t>(pick_between(0, std::ssize(space) - 1));
      const Result alone = simulate_best(topology, workload(pairs), {space[other]});
      RC_ASSERT(alone.statistics.time.count() >= open.statistics.time.count());
    }
  });
}

}  // namespace
}  // namespace tilesim::test
