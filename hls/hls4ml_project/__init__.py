"""The hls4ml back end: one time step as an hls4ml model, inside the Vitis back end's scheduler."""

from pathlib import Path

from hls4ml.model import ModelGraph
from hls4ml.utils.config import create_config

from dpdforge.hls.design import Design
from dpdforge.hls.hls4ml_project.extension import register
from dpdforge.hls.hls4ml_project.nodes import Nodes
from dpdforge.hls.render import render
from dpdforge.hls.vitis.scheduler import write_scheduler
from dpdforge.hls.vitis.state import state_of


def write(design: Design, folder: Path) -> ModelGraph:
    """Write `folder/hls`, with hls4ml's project in `folder/hls/hls4ml`, and return the model."""
    model = model_of(design, folder)
    model.write()
    step = model.config.get_project_name()
    lane = render(
        "hls4ml/lane.cpp",
        step=step,
        tensors=[*model.get_input_variables(), *model.get_output_variables()],
        registers=state_of(design.interleaved.netlist).registers,
    )
    write_scheduler(design, folder / "hls", lane, [f"hls4ml/firmware/{step}.cpp"])
    return model


def model_of(design: Design, folder: Path) -> ModelGraph:
    """Return the model for a design in `folder`, and write nothing.

    It maps `ports` (I, Q, outside, step) and `past` (the state) to `sample` (I, Q) and `next`.
    A network that keeps nothing has neither `past` nor `next`.
    """
    register()
    nodes = Nodes(design.interleaved.netlist)
    config = create_config(
        output_dir=str(folder.resolve() / "hls" / "hls4ml"),
        project_name=f"{design.top}_step",
        backend="Vitis",
        part=design.part,
        clock_period=1e9 / design.clock_hz,
        write_weights_txt=False,  # Weights in headers let the folder move.
    )
    config["HLSConfig"] = {
        "Model": {"Precision": "ap_int<16>", "ReuseFactor": 1, "Strategy": "Latency"},
        "LayerName": {name: {"Precision": types} for name, types in nodes.precisions.items()},
    }
    inputs, outputs = ([tensor.name for tensor in side] for side in (nodes.inputs, nodes.outputs))
    model = ModelGraph.from_layer_list(config, nodes.layers, inputs, outputs)
    # As a pipelined call, or with its state packed in one word, the whole step would lie inside
    # the feedback loop. Inlined and partitioned, only the recurrent part does.
    model.config.pipeline_style = "inline"
    for tensor in model.get_input_variables():
        tensor.pragma = "partition"
    return model
