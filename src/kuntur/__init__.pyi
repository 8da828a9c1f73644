from kuntur.api.batch import Batch as Batch
from kuntur.api.batch import Event as Event
from kuntur.api.errors import JobError as JobError
from kuntur.api.errors import JobFailed as JobFailed
from kuntur.api.errors import JobHeld as JobHeld
from kuntur.api.errors import JobRemoved as JobRemoved
from kuntur.api.errors import PoolUnavailable as PoolUnavailable
from kuntur.api.errors import SubmitError as SubmitError
from kuntur.api.executor import Executor as Executor
from kuntur.api.job import Job as Job
from kuntur.api.pool import Pool as Pool
from kuntur.api.pool import connect as connect
from kuntur.api.temporary import temporary_pool as temporary_pool
from kuntur.errors import KunturError as KunturError

__version__: str
CONDOR_VERSION: str
