#pragma once

#include "sim/model/pass.hpp"
#include "sim/report/document.hpp"

// A model's steps as cases, which `run` and `predict` can read back.
namespace tilesim {

Json step_fields(PassKind phase, const ModelStep& step, Count count);
// Of a list of those, which may have more fields.
Table ops_table(const Json& ops);

}  // namespace tilesim
