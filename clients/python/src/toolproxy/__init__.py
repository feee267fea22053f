"""A client of toolproxy. The adapters are in toolproxy.langchain and toolproxy.openai_agents."""

from .client import Caller, Outcome, ToolDefinition, Toolproxy, ToolproxyError
from .passthrough import failure_of
from .run import Answer, Run

__all__ = ["Answer", "Caller", "Outcome", "Run", "ToolDefinition", "Toolproxy", "ToolproxyError", "failure_of"]
