#include "sim/base/catalog.hpp"
#include "sim/topology/machine_parameters.hpp"
#include "tests/support/support.hpp"
#include "validation/fit/fit.hpp"

namespace tilesim::test {
namespace {

template <class Described>
void expect_few_and_bounded(Described described, std::size_t most) {
  const Settings settings = described.settings;
  SCOPED_TRACE(settings.origin);
  EXPECT_LE(settings.fitted_paths().size(), most);
  if (settings.fitted_paths().empty()) {
    return;
  }
  const Parameters keys = parameters_of(described);
  for (const FreeValue& value : free_values(keys, settings, {}, bundled("h100").machine.pe.clock)) {
    EXPECT_NE(keys.find(value.path)->most_fitted, "") << value.path << " needs fit_within";
    EXPECT_GE(value.start, value.least) << value.path;
    EXPECT_LE(value.start, value.most) << value.path;
  }
}

TEST(FittedNumbers, AreFewInEachBundledFileAndWithinTheBoundsOfTheirKeys) {
  for (const std::string& name : bundled_names(FileKind::Topology)) {
    expect_few_and_bounded(load_topology(name).machine, kMostFittedInTopology);
  }
  for (const std::string& name : bundled_names(FileKind::Style)) {
    expect_few_and_bounded(load_style(name), kMostFittedInStyle);
  }
}

}  // namespace
}  // namespace tilesim::test
