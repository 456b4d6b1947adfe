export const timestamp = () => new Date().toISOString();

export const bullets = (items: readonly string[]) => items.map((i) => `- ${i}`).join("\n");
