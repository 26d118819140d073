import asyncio

from assistant.config import ConfigFile


def test_an_edit_counts_from_the_next_round_of_the_loop_and_our_own_at_once(tmp_path):
    config = ConfigFile(tmp_path / "config.toml")

    async def days():
        seen = [config.current.approval_days]
        config.path.write_text("approval_days = 1")
        await asyncio.sleep(0)
        seen.append(config.current.approval_days)
        config.edit(lambda document: document.update(approval_days=2))
        return [*seen, config.current.approval_days]

    assert asyncio.run(days()) == [7, 1, 2]
