#include <iostream>

#include "kernels/cli/options.hpp"
#include "kernels/probes/probes.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/error.hpp"

int main(int argc, char** argv) {
  using namespace tilesim::gpu;
  try {
    const Options options = parse_options({argv + 1, argv + argc});
    OutputTable output(options.output);
    run_probes(open_device(), output);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
