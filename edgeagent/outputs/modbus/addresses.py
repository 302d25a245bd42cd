"""Which block of registers each point has. A block is never given to another point unasked."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from edgeagent.config.plant import BLOCK_ADDRESSES
from edgeagent.errors import InputError
from edgeagent.outputs.state_file import DamagedFileError, StateFile
from edgeagent.storage.claims import Sources, match_unclaimed

FILE_NAME = "modbus-addresses.json"


class RegisterBlock(Struct, frozen=True):
    address: int
    source: str | None = None

    def __post_init__(self) -> None:
        if self.address not in BLOCK_ADDRESSES:
            raise ValueError("no block starts there")


RegisterBlocks = dict[str, RegisterBlock]
"""By the name of a point, whether or not it is still in the config."""


def address_file(state_dir: Path | None) -> StateFile[RegisterBlocks]:
    return StateFile(state_dir, FILE_NAME, RegisterBlocks, version=1)


def load_blocks(file: StateFile[RegisterBlocks]) -> RegisterBlocks:
    try:
        return file.load()
    except DamagedFileError as error:
        # Counting anew could show a PLC one machine's verdict in the place of another's.
        raise DamagedFileError(
            f"{error}; restore it, or give each point its address under [modbus.addresses] and delete it"
        ) from None


def hand_over_block(state_dir: Path, old: str, new: str) -> None:
    """After `rename`, a PLC finds the point where it was. No Modbus output may be open."""
    file = address_file(state_dir)
    try:
        blocks = file.load()
    except DamagedFileError:  # The output reports it.
        return
    if (block := blocks.pop(old, None)) is None:
        return
    if vacated := blocks.get(new):
        # It may have been read meanwhile, so it goes to no other point.
        blocks[old] = RegisterBlock(vacated.address)
    file.save(blocks | {new: block})
    if problems := file.problems():
        raise InputError(f"{new!r} has the baseline of {old!r}, but not its Modbus block: {problems[0]}")


def assign(stored: RegisterBlocks, sources: Sources, pinned: Mapping[str, int]) -> RegisterBlocks:
    """`sources` has the points that run, in the order of the config."""
    addresses = {name: block.address for name, block in stored.items() if name not in pinned}
    # A PLC may still read the block that a pinned point has left.
    addresses |= {
        f"block {block.address}, which {name} has left": block.address
        for name, block in stored.items()
        if pinned.get(name, block.address) != block.address
    }
    for holder, address in list(addresses.items()):
        if wanted_by := [name for name in pinned if pinned[name] == address]:
            if holder in sources:
                raise InputError(
                    f"{wanted_by[0]!r} cannot have Modbus address {address}, which {holder!r} has; "
                    "give both an address under [modbus.addresses]"
                )
            del addresses[holder]
    former = {name: block.source for name, block in stored.items()}
    gone = {name: former.get(name) for name in addresses if name not in sources}
    addresses |= pinned
    # The rule by which a renamed point keeps its baseline.
    for old, new, _ in match_unclaimed(gone, {n: s for n, s in sources.items() if n not in addresses}):
        addresses[new] = addresses.pop(old)
    taken = set(addresses.values())
    free = (address for address in BLOCK_ADDRESSES if address not in taken)
    for name in [name for name in sources if name not in addresses]:
        if (first_free := next(free, None)) is None:
            raise InputError(
                f"no Modbus address is left for {name!r}; give it a removed point's under [modbus.addresses]"
            )
        addresses[name] = first_free
    return {
        name: RegisterBlock(address, sources.get(name) or former.get(name))
        for name, address in addresses.items()
    }
