export * from "./picker";
export * from "./node";
