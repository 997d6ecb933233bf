#include "sim/cli/commands.hpp"
#include "sim/report/catalog_report.hpp"

namespace tilesim {

Reply list_command(const Arguments& arguments) {
  if (arguments.only_fitted) {
    return {fitted_report()};
  }
  return {arguments.keys ? keys_report(*arguments.keys) : list_report()};
}

}  // namespace tilesim
