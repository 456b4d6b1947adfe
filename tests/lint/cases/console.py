import cmd
import os
from datetime import datetime


class Console(cmd.Cmd):
    intro = "You are connected to the inventory. Type help for instructions."
    count = 0

    def build_prompt(self):
        prompt = f"[{datetime.now():%H:%M:%S}] #{self.count} "
        prompt += f"{os.getcwd()} ({len(os.listdir('.'))} files)"
        return prompt + " inventory> "

    def postcmd(self, stop, line):
        self.count += 1
        self.prompt = self.build_prompt()
        return stop
