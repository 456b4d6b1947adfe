import { execSync } from "node:child_process";

export function describeRepo(cwd: string): string {
  const changes = execSync("git status --porcelain", { cwd }).toString();
  return `<repo>\n${changes}</repo>`;
}
