"""python sweep.py PLAN GROUP: all of a group's arms and seeds in one vmap."""
import sys,json,time,os,fcntl,importlib,warnings; warnings.simplefilter("ignore")
import jax,jax.numpy as jnp,numpy as np, leads
from anps.runs.plan import plan_new
from anps.algos.registry import algorithm_for
from anps.training import device_collector as dc
from anps.training.evaluation import _play_on_device
from anps.networks import layers
t0=time.time(); G=importlib.import_module(sys.argv[1]).GROUPS[sys.argv[2]]
env_id,steps,seeds,base,arms=G
if os.environ.get("TINY"): steps,seeds,arms=40000,1,dict(list(arms.items())[-2:])
plain=layers.Dense.__call__
def dense(self,x):
    if x.dtype!=jnp.uint8 or jax.default_backend()=="cpu": return plain(self,x)
    return jnp.einsum("bi,oi->bo",x.reshape(x.shape[0],-1).astype(jnp.bfloat16),(self.weight/255).astype(jnp.bfloat16)).astype(jnp.float32)+self.bias
layers.Dense.__call__=dense
plan=plan_new(env_id,None,dict(algo="x",steps=steps,**base)); s0=plan.config.algorithm; env=plan.source.env; rounds=plan.config.rounds
algos=[algorithm_for(s0.model_copy(update={k:float(v) for k,v in a.items()})) for a in arms.values() for _ in range(seeds)]
assert all(k in type(s0).model_fields for a in arms.values() for k in a)
algo=jax.tree.map(lambda *x:np.array(x,np.float32),*algos); keys=np.stack([np.array([7,100+i%seeds+int(os.environ.get("S0",0))],np.uint32) for i in range(len(algos))])
def init(a,key):
    key,k1,k2=jax.random.split(key,3); st=a.init(env.spaces,k1); return st,dc.start_envs(env,st.agent,s0.num_envs,k2),key
def one(a,c,p):
    st,envs,key=c; key,k1,k2=jax.random.split(key,3)
    envs,ro,ep=dc.collect(env,st.agent,envs,s0.rollout_steps,k1); st,m=a.update(st,ro,p,k2); return (st,envs,key),m|ep
def final(c): return _play_on_device.__wrapped__(env,False,c[0].agent,jax.random.split(c[2],16),2500).returns.mean()
from concurrent.futures import ThreadPoolExecutor as P
shape=jax.eval_shape(jax.vmap(init),algo,keys)
low=[jax.jit(jax.vmap(init)).lower(algo,keys),jax.jit(jax.vmap(one,(0,0,None)),donate_argnums=1).lower(algo,shape,np.float32(0)),jax.jit(jax.vmap(final)).lower(shape)]
init,one,final=P(3).map(lambda l:l.compile(),low); algo=jax.device_put(algo); t1=time.time()
with open("gpu.lock","w") as lock:
    fcntl.flock(lock,fcntl.LOCK_EX); t2=time.time(); c=init(algo,keys); rows=[]; limit=float(os.environ.get("LIMIT",100))
    # Probe the speed, and shorten the run if it would not fit.
    c,m=one(algo,c,np.float32(0)); jax.block_until_ready(m); t=time.time()
    for _ in range(3): c,m=one(algo,c,np.float32(0))
    jax.block_until_ready(m); per=(time.time()-t)/3; rounds=max(min(rounds,int(limit/per)),4)
    for r in range(4,rounds+1): c,m=one(algo,c,np.float32((r-1)/rounds)); rows.append(m)
    fin=np.asarray(final(c)); del c; t3=time.time()
rows=jax.device_get(rows); M={k:np.stack([np.asarray(r[k],float) for r in rows],1) for k in rows[0]}
ret=np.nan_to_num(M["behaviour_return"])*M["episodes"]; n=len(rows); cut=np.array_split(np.arange(n),10)
curve=np.stack([ret[:,i].sum(1)/M["episodes"][:,i].sum(1) for i in cut],1)
out=[f"== {sys.argv[2]} {len(algos)} runs {rounds*s0.round_steps/1e6:.1f}M compile {t1-t0:.0f} run {t3-t2:.0f} ms-a-round {per*1e3:.1f}"]
for i,name in enumerate(arms):
    sl=slice(i*seeds,(i+1)*seeds); f=lambda k:np.nanmean(M[k][sl]); auc=np.nanmean(curve[sl],1)
    out.append(f"{name:20} fin {fin[sl].mean():7.1f}±{fin[sl].std()/seeds**.5:<5.1f} last {np.nanmean(curve[sl,-1]):7.1f} auc {auc.mean():6.1f}±{auc.std()/seeds**.5:<5.1f} K {1/f('commit'):.1f} kl {f('commit_kl'):.3f} ov {f('overlap'):.2f} t {f('lead'):.1f} dr {f('drift'):.2f}")
    print(json.dumps(dict(group=sys.argv[2],arm=name,base=base,settings=arms[name],steps=rounds*s0.round_steps,final=fin[sl].tolist(),curve=curve[sl].round(2).tolist(),hold=1/f("commit"),kl=f("commit_kl"))),file=open(os.environ.get("OUT",".")+"/sweep.jsonl","a"))
print("\n".join(out),flush=True)
