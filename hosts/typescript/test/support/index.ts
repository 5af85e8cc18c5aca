export { type Case, conformanceCases } from "./conformance.js";
export { type Gate, ScriptedModel, type Step, steps } from "./model.js";
export { CHECKOUT, type Scratch, scratch } from "./scratch.js";
export { until } from "./waiting.js";
