from . import clusters as clusters
from . import graphs as graphs
from . import pi0 as pi0
from . import plots as plots
from . import statistics as statistics
from .conjecture.certificates import certify as certify
from .conjecture.certificates import verify as verify
from .conjecture.exact import exact_fdr as exact_fdr
from .conjecture.exact.limit import limit_fdr as limit_fdr
from .conjecture.hunt.probe import probe as probe
from .conjecture.hunt.search import search as search
from .cube.opening import open as open
from .errors import InputError as InputError
from .errors import McflowError as McflowError
from .graphs import example_recording as example_recording
from .graphs import infer_graph as infer_graph
from .graphs import infer_group as infer_group
from .pi0.estimate import estimate_pi0 as estimate_pi0
from .plugins.asking import each_replicate as each_replicate
from .procedures.adjust import adjust as adjust
from .procedures.qvalues import qvalues as qvalues
from .runner.driver import run as run
from .runner.exact_sweep import exact_table as exact_table
from .runner.subjects import infer_graphs as infer_graphs
from .sweep import Sweep as Sweep

__version__: str
