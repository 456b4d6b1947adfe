import instant from "./when.js";

export const makeTools = () => [
  {
    type: "function",
    name: "add_event",
    description: `Adds a calendar event. Resolve relative dates against ${instant()}.`,
    parameters: { type: "object", properties: { start: { type: "string" } } },
  },
];
