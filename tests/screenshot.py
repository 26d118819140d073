"""Takes the README's picture: the demo's week, with the model that the demo would choose.

python -m tests.screenshot FILE.png
"""

import sys

from launchd.ondemand import connect
from tests.support import pilot
from tui.demo import choice, stage

QUESTION, REQUEST = "What's on tomorrow?", "Reply to Tom that Saturday at ten suits me"


def main(path):
    # The model may have to be downloaded first.
    pilot.PATIENCE = 900

    async def steps(user):
        await user.asks(QUESTION)
        await user.sees("Receipt:")
        await user.asks(REQUEST)
        await user.sees("Approve this?")
        await user.pilot.pause(2)
        pilot.png(user.app, path)

    with stage.Stage() as staged:
        client = connect(staged.env)
        model = choice.choose(None, None, None)
        client.post("models", name="demo", model={k: v for k, v in model.items() if v})
        staged.populate(client)
        pilot.drive(staged, steps, size=(110, 36))


if __name__ == "__main__":
    main(sys.argv[1])
