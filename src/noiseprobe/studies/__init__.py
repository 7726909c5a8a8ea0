"""Studies, which compare several audits or measurements in one table and one plot."""
