#include "sim/cli/commands.hpp"
#include "sim/report/catalog_report.hpp"

namespace tilesim {

Reply list_command(const Arguments& arguments) {
  return {arguments.keys ? keys_report(*arguments.keys) : list_report()};
}

}  // namespace tilesim
