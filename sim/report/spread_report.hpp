#pragma once

#include "sim/inference/model_run.hpp"
#include "sim/report/document.hpp"

// What a model's report says of its devices.
namespace tilesim {

// What they share, in words.
std::string describe_devices(const Model& model);

// Each phase's micro-batches, wait and bubble, and `pipeline`, which has an item for each stage.
void add_pipeline_fields(Json& fields, const Inference& inference, const ModelRun& run);
// From those fields. Empty if there is one stage.
std::string describe_pipeline(const Json& fields);

}  // namespace tilesim
