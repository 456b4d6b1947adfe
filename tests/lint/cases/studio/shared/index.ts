export * from "./format";
export const RULES = ["Suggest three palettes.", "Check contrast for body text."] as const;
