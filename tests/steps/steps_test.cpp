#include <fmt/core.h>

#include "sim/base/errors.hpp"
#include "sim/steps/program_builder.hpp"
#include "tests/steps/programs.hpp"

namespace tilesim::test {
namespace {

const std::string small_qkv = "m=40; n=300; k=200; ";

TEST(Steps, QkvTakesAsLongAsTheSameGemmsWrittenAsKeys) {
  const std::string size = "n=3072; k=2048";
  const Workload steps = load_workload("gpt3_qkv", changes(size));
  const Workload keys = workload("m: 32, n: 3072, k: 2048, batch: 3, broadcast_a: true");
  EXPECT_NE(only_kernel(small_chiplet(), steps).program.source, nullptr);
  const Workload as_the_steps = make_workload(keys.settings, changes("split=columns; resident=a"));
  EXPECT_NEAR(microseconds_of(steps) / microseconds_of(as_the_steps), 1, 0.002);
  const Topology gpu = bundled("a100", "pe.count=8; cube.count=1");
  const std::string tiling = "; tile_m=64; tile_n=64; tile_k=32; stages=3; warps=4";
  EXPECT_EQ(microseconds_of(load_workload("gpt3_qkv", changes(size + tiling)), gpu),
            microseconds_of(make_workload(keys.settings, changes(size + tiling)), gpu));
}

TEST(Steps, SetReachesParametersAndTheKeysOfAGemm) {
  const auto flops = [](const std::string& assignments) {
    const Workload once = load_workload("gpt3_qkv", changes(small_qkv + assignments));
    // A sweep makes each point from the settings of its base.
    return legal_kernels(small_chiplet(), make_workload(once.settings), styles())[0]
        .program.useful_flops;
  };
  const Count one = Count{2} * 40 * 300 * 200;
  EXPECT_EQ(flops(""), 3 * one);
  EXPECT_EQ(flops("m=x2"), 6 * one);
  EXPECT_EQ(flops("parameters.m=k // 10"), 3 * one / 2);
  EXPECT_EQ(flops("batch=1; epilogue=relu"), one);
  EXPECT_EQ(flops("batch=x2"), 6 * one);
  EXPECT_EQ(flops("sips=2"), 3 * one);
  EXPECT_EQ(flops("sips=all; across_sips=replicate"), 6 * one);
  EXPECT_THAT(error_of([&] { flops("acros_sips=1"); }), HasSubstr("Did you mean 'across_sips'?"));
}

TEST(Steps, UnevenAndEmptyShardsAreRightInEveryType) {
  for (const char* change : {"", "n=7", "k=1", "m=1; n=17", "sips=2", "target_pes=[1, 5, 9, 30]",
                             "pes_per_cube=3", "dtype=bf16", "dtype=fp8", "dtype=i8", "dtype=tf32",
                             "dtype=f32", "tile_m=16; tile_k=48; stages=1"}) {
    EXPECT_THAT(checked(load_workload("gpt3_qkv", changes(small_qkv + change))), Passes())
        << change;
  }
}

const std::string small_mlp = "tokens=11; hidden=72; ffn=150; ";
const std::string small_gqa = "q_heads=6; kv_heads=3; head_dim=16; seq_kv=200; ";

TEST(Steps, TheBundledProgramsAreRightOnEveryKindOfMachine) {
  for (const auto& [base, change] :
       {std::pair{"chiplet", "cube.count=2; network.mesh.cube_columns=2"},
        {"dgx_h100", "sip.count=3; pe.count=5; cube.count=2"},
        {"a100", "pe.count=5; cube.count=2"},
        {"bi_v100", ""}}) {
    const Topology machine = bundled(base, change);
    for (const auto& [name, size] : {std::pair{"tp_mlp", small_mlp},
                                     {"tp_mlp_cubes", small_mlp},
                                     {"sharded_gqa", small_gqa},
                                     {"gpt3_qkv", small_qkv + "op=program"}}) {
      EXPECT_THAT(checked(load_workload(name, changes(size)), machine), Passes())
          << name << " on " << base;
    }
  }
  EXPECT_THAT(checked(load_workload("sharded_gqa", changes(small_gqa + "seq_kv=5; kv_heads=1"))),
              Passes());
  EXPECT_THAT(checked(load_workload("tp_mlp", changes(small_mlp + "algorithm=switch; dtype=bf16"))),
              Passes());
}

TEST(Steps, ACollectiveWithAHandleOverlapsWithCompute) {
  const std::string size = "tokens=128; hidden=512; ffn=1024; chunks=4; ";
  EXPECT_LT(microseconds_of(load_workload("tp_mlp", changes(size))),
            0.95 * microseconds_of(load_workload(
                       "tp_mlp", changes(size + "steps.5.do.1.handle=; steps.6.wait=all"))));
}

TEST(Steps, ALoadTakesItsBytesOverTheBandwidthAndAHandleHidesIt) {
  const std::string text = R"yaml(
target_pes: [0]
tensors:
  A: {shape: [512, 1024]}
steps:
  - {math: 1, into: y, shape: [1024, 1024], dtype: f16, handle: h}
  - {load: A, into: a}
)yaml";
  // 2^20 elements at 256 a nanosecond, and 2^20 bytes at 256 a nanosecond.
  EXPECT_NEAR(microseconds_of(program_from(text)), 4.096, 0.2);
  EXPECT_NEAR(microseconds_of(program_from(text, "steps.0.handle=")), 2 * 4.096, 0.2);
}

TEST(Steps, LaunchesAtomicsEpiloguesAndSlots) {
  const std::string text = R"yaml(
parameters: {m: 37, n: 45, k: 160, depth: 24}
tensors:
  A: {shape: [k, m], placement: row_wise}
  B: {shape: [k, n], placement: row_wise}
  Bias: {shape: [1, n], placement: replicate}
  Sum: {shape: [m, n], dtype: f32, equals: A.T @ B}
  Top: {shape: [1, 1], dtype: f32, equals: "pes - 1"}
  Y: {shape: [m, n], placement: row_wise, equals: "softmax(causal(0.1 * Sum + Bias, 2))"}
  Z: {shape: [m, n], equals: relu(0.5 * (A.T @ B) + Bias)}
launches:
  - name: split
    host_writes: [A, B]
    steps:
      - {gemm: A.T @ B, into: part, dtype: f32}
      - {atomic_add: part, into: Sum, previous: before}
      - {math: pid, into: mine}
      - {atomic_max: mine, into: Top}
  - host_reads: [Y]
    steps:
      - math: softmax(causal(0.1 * Sum[Y.row:Y.row + Y.rows, :] + Bias, 2 + Y.row))
        into: Y
      - if: pid == 3
        then:
          - {math: 0, into: sum, shape: [m, n], dtype: f32}
          - {load: "A[0:depth, :]", into: "a[0]", handle: "h[0]"}
          - for: i
            to: cdiv(k, depth)
            do:
              - let: next = (i + 1) * depth
              - {load: "A[next:next + depth, :]", into: "a[(i + 1) % 2]", handle: "h[(i + 1) % 2]"}
              - wait: h[i % 2]
              - {gemm: "sum + a[i % 2].T @ B[i * depth:next, :]", into: sum}
          - {math: relu(0.5 * sum + Bias), into: z, dtype: f16}
          - {store: z, into: Z}
)yaml";
  EXPECT_THAT(checked(program_from(text)), Passes());
  EXPECT_THAT(checked(program_from(text), bundled("h100", "pe.count=6; cube.count=1")), Passes());
}

TEST(Steps, NumbersThatFollowNoRuleAreStillRight) {
  const std::string text = R"yaml(
sips: all
tensors:
  X: {shape: [64, 40], placement: replicate}
  Y:
    shape: [pes * 7, 40]
    equals: vstack(p, pes, vstack(i, 7, X[(i * i + p) % 64, :] * (1 / (p + i + 1))))
steps:
  - for: i
    to: 7
    do:
      - if: (i + pid) % 3 == 0
        then: [{ref: "X[(i * i + pid) % 64, :]", as: x}]
        else: [{load: "X[(i * i + pid) % 64, :]", into: x}]
      - {math: x * (1 / (pid + i + 1)), into: "y[i % 2]"}
      - {store: "y[i % 2]", into: "Y[pid * 7 + i, :]", handle: "h[i % 2]"}
      - wait: h[(i + 1) % 2]
  - wait: all
)yaml";
  EXPECT_THAT(checked(program_from(text)), Passes());
}

// The lines of its roles, and the entries of the tables that they read.
Count size_of_roles(const Workload& steps) {
  const Kernel kernel = only_kernel(small_chiplet(), steps);
  Count all = 0;
  for (const Role& role : kernel.program.launches.front().roles) {
    for_each_statement(role.body, [&](const Statement& line) {
      ++all;
      for (const Index& operand : line.operands) {
        for_each_storage(operand, [&](const auto& storage) { all += storage->size; });
      }
    });
  }
  return all;
}

TEST(Steps, PesThatGoRoundARingNeedNoTable) {
  const std::string text = R"yaml(
tensors:
  X: {shape: [2 * pes, 8], placement: row_wise}
  Y: {shape: [2 * pes, 8], placement: replicate, equals: X}
steps:
  - {load: X, into: "x[0]"}
  - for: i
    to: pes
    do:
      - let: row = (pid - i) % pes * 2
      - {store: "x[i % 2]", into: "Y[row:row + 2, :]"}
      - {send: "x[i % 2]", to: (pid + 1) % pes, handle: sent}
      - {receive: "x[(i + 1) % 2]", like: X, from: (pid - 1) % pes}
      - wait: sent
)yaml";
  EXPECT_THAT(checked(program_from(text)), Passes());
  EXPECT_EQ(size_of_roles(program_from(text)), size_of_roles(program_from(text, "sips=2")));
}

TEST(Steps, TheTileProgramDoesNotGrowWithTheProblem) {
  const auto size = [](const std::string& name, const std::string& assignments) {
    return size_of_roles(load_workload(name, changes(assignments)));
  };
  EXPECT_EQ(size("gpt3_qkv", "m=64; n=2048; k=256"), size("gpt3_qkv", "m=128; n=8192; k=1024"));
  const std::string mlp = "hidden=1024; ffn=1024; ";
  EXPECT_EQ(size("tp_mlp", mlp + "tokens=64; chunks=4"),
            size("tp_mlp", mlp + "tokens=128; chunks=8"));
}

TEST(Steps, EveryCollectiveByEveryAlgorithm) {
  const std::string text = R"yaml(
sips: all
parameters: {algorithm: ring, r: 3}
tensors:
  X: {shape: [4 * 4 * r, 40], placement: &cubes [row_wise, row_wise, column_wise]}
  Gathered: {shape: [4 * 4 * r, 40], placement: [replicate, replicate, column_wise], equals: X}
  Scattered: {shape: [4 * r, 40], placement: *cubes, equals: "sum_over(d, 4, X[4*r*d:4*r*d + 4*r, :])"}
  Turned:
    shape: [4 * 4 * r, 40]
    placement: *cubes
    equals: vstack(i, 16, X[(i % 4 * 4 + i // 4) * r:(i % 4 * 4 + i // 4 + 1) * r, :])
  Own: {shape: [4 * 4 * r, 40], placement: *cubes, contents: input,
        equals: "vstack(d, 4, sum_over(e, 2, Own[(d // 2 * 2 + e) * 4*r:(d // 2 * 2 + e + 1) * 4*r, :]))"}
steps:
  - {all_gather: X, into: Gathered, device: cube, algorithm: algorithm, handle: h}
  - {reduce_scatter: X, into: Scattered, device: cube, algorithm: algorithm}
  - {all_to_all: X, into: Turned, device: cube, algorithm: algorithm}
  - {all_reduce: Own, into: Own, device: cube, within: sip, algorithm: algorithm}
)yaml";
  for (const char* algorithm : {"ring", "hierarchical", "switch"}) {
    EXPECT_THAT(checked(program_from(text, fmt::format("algorithm={}", algorithm))), Passes())
        << algorithm;
  }
}

TEST(Steps, TheBuilderMakesWhatAFileDoes) {
  ProgramBuilder qkv("qkv");
  qkv.parameter("n", 300);
  qkv.tensor("X", {40, 200}).with("placement", "replicate");
  qkv.load("X", "x");
  for (const std::string name : {"Q", "K", "V"}) {
    qkv.tensor("W" + name, {200, "n"}).with("placement", "column_wise");
    qkv.tensor(name, {40, "n"}).with("placement", "column_wise").with("equals", "X @ W" + name);
    qkv.gemm("x @ W" + name, name).with("handle", name);
  }
  qkv.step("wait", "all");
  const Workload built = make_workload(qkv.settings());
  EXPECT_THAT(checked(built), Passes());
  EXPECT_EQ(microseconds_of(built), microseconds_of(load_workload("gpt3_qkv", changes(small_qkv))));
  qkv.branch("pid == 1", [&] { qkv.loop("i", 2, [&] { qkv.load("Nowhere", "y"); }); });
  EXPECT_THAT(error_of([&] { make_workload(qkv.settings()); }), HasSubstr("steps_test.cpp:"));
}

TEST(Steps, WhatDoesNotFitIsRefusedByName) {
  const auto refusal = [](const std::string& assignments, const std::string& machine = "") {
    return error_of([&] {
      only_kernel(chiplet_in_small_tiles(machine), load_workload("gpt3_qkv", changes(assignments)));
    });
  };
  EXPECT_THAT(refusal("", "memory.capacity=4 MB"),
              AllOf(HasSubstr("with Wk"), HasSubstr("4,000,000")));
  EXPECT_THAT(refusal("tensors.Wq.memory=sram", "network.sram.capacity=1 MB"),
              AllOf(HasSubstr("with Wq"), HasSubstr("SRAM")));
  EXPECT_THAT(refusal("m=1024; steps.0.or_stream=false"),
              AllOf(HasSubstr("load x at <gpt3_qkv>:"), HasSubstr("25,165,824 B")));
  // X, four stages of weights and two result tiles.
  const Count needed = Count{2} * (32 * 12288 + 4 * 64 * 32 + 2 * 32 * 32);
  const auto held = [](Count capacity) {
    const Topology machine =
        chiplet_in_small_tiles(fmt::format("pe.scratchpad.capacity={} B", capacity));
    return only_kernel(machine, load_workload("gpt3_qkv"))
        .program.launches[0]
        .footprint.scratchpad.count();
  };
  EXPECT_EQ(held(needed), needed);
  EXPECT_EQ(held(needed - 1), Count{2} * (2 * 4 * 64 * 32 + 2 * 32 * 32));
}

TEST(Steps, MistakesAreReportedWithTheirLine) {
  const std::string tensors =
      "tensors:\n  A: {shape: [8, 4]}\n  B: {shape: [8, 4], placement: replicate}\nsteps:\n  - "
      "{load: A, into: a}\n  - ";
  for (const auto& [step, problem] : std::initializer_list<std::pair<const char*, const char*>>{
           {"{lood: A, into: b}", "Did you mean 'load'?"},
           {"{load: C, into: b}", "'C'"},
           {"{gemm: a @ a, into: b}", "multiplies 8x4 by 8x4"},
           {"{gemm: a @ a.T, into: a}", "is a factor too"},
           {"{store: a, into: 'B[0:2, :]'}", "is 2x4, and what goes into it is 8x4"},
           {"{math: b + 1, into: b}", "has been given nothing yet"},
           {"{send: a, to: pid + 1}", "must be from 0 to 15. (At pid 15 of 16.)"},
           {"{wait: h}", "'h'"},
           {"{for: i, to: 2 ** 40, do: [{barrier: all}]}", "limit of 16,777,216"},
           {"{for: i, to: 4, step: 0, do: [{barrier: all}]}", "would never end"},
           {"{all_reduce: A, into: B}", "B is replicated within each sip"},
           {"{all_reduce: A, into: B, device: pe, if: pid > 0}", "only 15 of the 16 PEs"}}) {
    const std::string text = tensors + step;
    EXPECT_THAT(error_of([&] { only_kernel(small_chiplet(), program_from(text)); }),
                AllOf(HasSubstr("p.yaml:6"), HasSubstr(problem)));
  }
}

TEST(Steps, AMessageThatNobodySendsIsADeadlock) {
  const Workload steps =
      program_from("steps:\n  - {receive: x, shape: [1, 4], dtype: f16, from: 0, if: pid == 9}");
  EXPECT_THAT([&] { microseconds_of(steps); },
              ::testing::ThrowsMessage<Deadlock>(
                  AllOf(HasSubstr("block 9"), HasSubstr("receive x at p.yaml:2"))));
}

}  // namespace
}  // namespace tilesim::test
