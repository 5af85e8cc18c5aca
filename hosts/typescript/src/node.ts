export { child } from "./transports/child.js";
