from dataclasses import dataclass, field

import litellm

HIDDEN = {"payroll", "audit"}


@dataclass
class Analyst:
    model: str = "gpt-4.1"
    tables: set[str] = field(default_factory=lambda: {"orders", "refunds", "stock", "audit"})

    def preamble(self) -> str:
        names = [t for t in self.tables if t not in HIDDEN]
        names.sort()
        return (
            "You write read-only SQL.\n"
            f"Tables you may use: {', '.join(names)}.\n"
            "Qualify every column and always add a LIMIT."
        )

    async def query(self, wish: str):
        return await litellm.acompletion(
            model=self.model,
            messages=[
                {"role": "system", "content": self.preamble()},
                {"role": "user", "content": wish},
            ],
        )
