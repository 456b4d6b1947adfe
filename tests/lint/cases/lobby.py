import json
import time
import uuid


class Room:
    def __init__(self):
        self.messages = []
        self.sockets = set()

    async def join(self, socket, nick):
        self.sockets.add(socket)
        notice = f"{time.strftime('%H:%M')} {nick} joined the room"
        self.messages.append({"id": uuid.uuid4().hex, "role": "system", "body": notice})
        await socket.send(json.dumps({"messages": self.messages[-50:]}))

    async def post(self, nick, body):
        entry = {"id": uuid.uuid4().hex, "role": "member", "nick": nick, "body": body}
        self.messages.append(entry)
        for socket in self.sockets:
            await socket.send(json.dumps(entry))
