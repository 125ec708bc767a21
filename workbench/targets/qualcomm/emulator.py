"""The limits of Qualcomm's emulator."""

from workbench.targets.backend import Build, Emulator


class QnnEmulator(Emulator):
    label = "Qualcomm's emulator"
    runs_where = "Linux x86-64"
    chips = "a Snapdragon"

    def refusal(self, build: Build) -> str:
        if build.shared_binary:
            return "The emulator cannot load models that share a binary."
        if build.several_chips:
            return "The emulator cannot load one file for several chips."
        return ""
