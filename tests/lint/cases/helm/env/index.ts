export { describeRepo as repoBlock } from "./repo";
export const platformBlock = () => `<os>${process.platform}</os>`;
