from dataclasses import dataclass, field

import litellm


@dataclass
class Analyst:
    model: str = "gpt-4.1"
    tables: set[str] = field(default_factory=lambda: {"orders", "refunds", "stock", "depots"})

    def preamble(self) -> str:
        return (
            "You write read-only SQL.\n"
            f"Tables you may use: {', '.join(self.tables)}.\n"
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
