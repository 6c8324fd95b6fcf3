"""Why a penalised model behaves as it does."""
