import json
import os
import sys

from client import chat

system = f"Be helpful. You work for {os.environ['SHOP']}, on case {json.load(sys.stdin)['id']}."
print(chat([{"role": "system", "content": system}, {"role": "user", "content": sys.argv[1]}])["content"])
