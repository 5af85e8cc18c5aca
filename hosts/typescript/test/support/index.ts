export { type Case, conformanceCases, RECITER } from "./conformance.js";
export { type Gate, ScriptedModel, type Step, steps } from "./model.js";
export { descendants, isAlive, runtimeOf } from "./processes.js";
export { recite } from "./recite.js";
export { CHECKOUT, type Scratch, scratch } from "./scratch.js";
export { until } from "./waiting.js";
