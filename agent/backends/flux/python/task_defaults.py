"""A plugin for Flux's commands, which gives `flux run` a part's tasks-per-node and cores-per-task."""
import argparse
import os

import flux
from flux.cli.plugin import CLIPlugin

# Flux does not let these be mixed with -n or -c.
PER_RESOURCE = ("cores", "tasks_per_node", "tasks_per_core", "gpus_per_node")


class TaskDefaults(CLIPlugin):
    def preinit(self, args: argparse.Namespace) -> None:
        if self.prog not in ("run", "submit", "bulksubmit"):
            return
        if any(getattr(args, name, None) for name in PER_RESOURCE):
            return
        args.cores_per_task = args.cores_per_task or os.environ.get("TUTTI_CORES_PER_TASK")
        tasks_per_node = os.environ.get("TUTTI_TASKS_PER_NODE")
        if not tasks_per_node or args.ntasks:
            return
        args.nodes = args.nodes or flux.Flux().attr_get("size")
        if args.cores_per_task or args.gpus_per_task:
            args.ntasks = int(args.nodes) * int(tasks_per_node)
        else:
            args.tasks_per_node = tasks_per_node
